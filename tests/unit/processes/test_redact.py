import time

import pytest
from ansible_collections.gpuops.triage.plugins.module_utils.redact import redact
from hypothesis import given
from hypothesis import strategies as st

SECRETS = [
    ("HF_TOKEN=abc123 python train.py", "HF_TOKEN=*** python train.py"),
    ("PGPASSWORD='two words' psql", "PGPASSWORD=*** psql"),
    ("train.py --api-key abc123 --lr 3", "train.py --api-key *** --lr 3"),
    ("train.py --wandb_api_key=abc123 --lr 3", "train.py --wandb_api_key=*** --lr 3"),
    ("train.py --password 123456", "train.py --password ***"),
    ("train.py --pass abc123", "train.py --pass ***"),
    ("train.py --hf-token 'a b' x", "train.py --hf-token *** x"),
    ("Command '['x', '--token', 'abc123']' failed", "Command '['x', '--token', ***]' failed"),
    ("AWS_SECRET_ACCESS_KEY=a/b+c DB_PASS=x MYSQL_PWD=y", "AWS_SECRET_ACCESS_KEY=*** DB_PASS=*** MYSQL_PWD=***"),
    ('{"client_secret": "a\\"b", "lr": 1}', '{"client_secret": ***, "lr": 1}'),
    ("password = hunter2", "password = ***"),
    ("password=a&b!c next", "password=*** next"),
    ("accessToken: abc123", "accessToken: ***"),
    ("https://me:p@ss@host/db", "https://me:***@host/db"),
    ("redis://:abc123@host:6379", "redis://:***@host:6379"),
    ("GET /x?token=abc123&page=2", "GET /x?token=***&page=2"),
    ("GET /x?sv=1&sig=abc123&X-Amz-Signature=ff", "GET /x?sv=1&sig=***&X-Amz-Signature=***"),
    ("-H 'Authorization: Bearer abc123' url", "-H 'Authorization: Bearer ***' url"),
    ("{'Authorization': 'Basic YTpi'}", "{'Authorization': 'Basic ***'}"),
    ("curl -u me:abc123 url", "curl -u me:*** url"),
    ("sshpass -p abc123 ssh x", "sshpass -p *** ssh x"),
    ("TOKEN_FOR_HF=0a1b2c3d4e5f60718293", "TOKEN_FOR_HF=***"),
    ("WANDB_API_KEY_PROD=0a1b2c3d4e5f60718293", "WANDB_API_KEY_PROD=***"),
    ("wandb login abc123", "wandb login ***"),
    (f"using hf_{'a' * 34} now", "using *** now"),
    (f"using ghp_{'a' * 36}, AKIA{'A' * 16}", "using ***, ***"),
    (f"eyJ{'a' * 12}.{'b' * 12}.{'c' * 12}", "***"),
]
FORMS = [
    "https://b.s3.amazonaws.com/o?AWSAccessKeyId=x&Signature={}&Expires=1",
    "https://d1.cloudfront.net/o?Expires=1&amp;Signature={}&Key-Pair-Id=K",
    "https://storage.googleapis.com/b/o?X-Goog-Signature={}",
    "https://a.blob.core.windows.net/c?sv=1\\u0026sig={}",
    "next=https%3A%2F%2Fb%2Fo%3FExpires%3D1%26Signature%3D{}",
    "AZURE_STORAGE_KEY={}",
    "OPENAI_KEY={}",
    "ACME_KEY={}",
    "ACMEKEY={}",
    "SECRET_KEY_BASE={}",
    "HF_TOKEN_2={}",
    "acmeKey: {}",
    "train.py --hf-key {}",
    "train.py --acme-key {}",
    "  wandb_api_key ................... {}",
    "wandb.login(key='{}')",
    "wandb.login(relogin=True, key='{}')",
    "wandb login --relogin --host=https://w {}",
    "huggingface_hub.login('{}')",
    "os.environ['HF_TOKEN'] = '{}'",
    "os.environ.setdefault('HF_TOKEN', '{}')",
    "setenv ACME_KEY {}",
    "set -gx HF_TOKEN {}",
    "aws configure set aws_secret_access_key {}",
    "machine api.wandb.ai login user password {}",
    "[('HF_TOKEN', '{}')]",
    '["ACME_KEY", "{}"]',
    "(b'x-api-key', b'{}')",
    "('Authorization', 'Bearer {}')",
    '{{"name": "HF_TOKEN", "value": "{}"}}',
    '{{\\"name\\":\\"HF_TOKEN\\",\\"value\\":\\"{}\\"}}',
    "EnvVar(name='ACME_KEY', value='{}')",
    "- name: HF_TOKEN\n  value: {}",
    "3: - name: HF_TOKEN\n3:   value: {}",
    "| api_key   | {} |",
    "<password>{}</password>",
    "API key: {}",
    '{{"value": "{}", "name": "HF_TOKEN"}}',
    "{{'name': 'HF_TOKEN', 'type': 'plain', 'value': '{}'}}",
    "- [HF_TOKEN, {}]",
    "hf_token (str): {}",
    "HF_TOKEN\t{}",
    "Signature={}",
    "Cookie: a=b; sid={}",
    "curl -u 'me:{}'",
    "mysql -u me -p{}",
    "SharedAccessSignature={}",
    "(u'HF_TOKEN', u'{}')",
    "wandb.login(host=host(), key='{}')",
    '{{"ParameterKey": "DbPassword", "ParameterValue": "{}"}}',
    "<name>fs.s3a.secret.key</name><value>{}</value>",
    "--conf fs.azure.account.key.me.blob.core.windows.net={}",
]
ORDINARY = [
    "KeyError: 'label' cache_key=a81f3c9d02b7e6f4a81f sort key: step2 SORT_KEY=loss --json-key text",
    'Missing key(s) in state_dict: "cls_token", "dist_token", "layers.0.attention.key", "layers.0.attention.value"',
    "Timed out in store based barrier on rank: 3, for key: store_based_barrier_key:1 (world_size=8)",
    "wait timeout after 600000ms, keys: /default_pg/0//cuda//0",
    "retrieving ncclUniqueId from [0] via c10d key-value store by key '0', but store->get('0') got error",
    "NCCL_IB_PKEY=0x7fff rkey=0x1a2b3c SSH_KEY=/home/me/.ssh/id_rsa monitor_key=val_loss",
    "full_key: model.optim2.lr ckpt_key=runs/step100/model.pt pad_token_id=50256 token_file=/etc/t",
    "Failed to generate token: CUDA error: uncorrectable ECC error encountered",
    "in decode_token: CUDA out of memory; validation_pass: RuntimeError: no credentials: Input/output error",
    "Token is required (`token=True`) past_key_value: Optional[Cache] param_key=layer1.0.conv1.weight",
    "ExpiredToken: The provided token has expired",
    "    self.key = nn.Linear(width, width); token = tokens[i]",
    "Sense Key : Medium Error [current]",
    "Host key verification failed. Permission denied (publickey,password).",
    "  tokenizer_type .................. GPT2BPETokenizer",
    "could not read the token: Permission denied",
    "HF_TOKEN is not set, dict_keys(['token', 'label']) signature=(x, y)",
    "module verification failed: signature and/or required key missing - tainting kernel",
    "step 10 tokens_per_sec=1200 max_tokens: 5 loss=2.1",
    "train.py --tokenizer gpt2 --max-tokens 5 --token-file /etc/t --use-auth-token --lr 1",
    "eos_token=</s> pad_token: [PAD] pad_token_id=0 use_auth_token=True token=None",
    "ms/token: 12.5, time_per_token=0.1",
    "SyntaxError: Unexpected token: }",
    "RuntimeError in backward pass: CUDA error: uncorrectable ECC error encountered",
    "PASS: test_allreduce sig=9 PWD=/home/me",
    "KeyError: 'key' key=rank0",
    "NVRM: Xid (PCI:0000:3b:00): 79, pid=1, GPU has fallen off the bus.",
    "tcp://node01:29500 http://node01:8000/a@b docker run --user 1000:1000",
    "disk-0123456789012345678901234567 task-0123456789012345678901234567",
    "if token == other: c10::Token::make",
]


@pytest.mark.parametrize(("text", "masked"), SECRETS)
def test_masks_secrets(text, masked):
    assert redact(text) == masked
    assert redact(masked) == masked


@pytest.mark.parametrize("line", ORDINARY)
def test_leaves_ordinary_lines(line):
    assert redact(line) == line


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("secret", ["hunter2", "Zx9/Qw8+Er7Ty6Ui5Op4"])
def test_masks_each_way_of_giving_a_secret(form, secret):
    masked = redact(f"{form.format(secret)} and more")
    assert secret[:4] not in masked and secret[-4:] not in masked
    assert masked.endswith(" and more")
    assert redact(masked) == masked


@pytest.mark.parametrize(
    "piece",
    [
        "key=",
        "a_key ",
        "key', '",
        "://a:",
        "eyJ",
        "token   ",
        "sk-",
        "a\n",
        "key>",
        "key.",
        "value=",
        "token_",
        "key a ",
    ],
)
def test_takes_linear_time(piece):
    started = time.process_time()
    redact(piece * (100_000 // len(piece)))
    assert time.process_time() - started < 3


@given(
    st.sampled_from(["MY_TOKEN={}", "--secret {}", "--db-password={}", "s3://me:{}@b", '"api_key": "{}"']),
    st.from_regex(r"Q[A-Za-z0-9+_.!-]{7,40}", fullmatch=True),
    st.sampled_from(ORDINARY),
)
def test_a_secret_goes_and_its_line_stays(form, secret, line):
    masked = redact(f"{line} {form.format(secret)} {line}")
    assert secret not in masked
    assert masked.startswith(line) and masked.endswith(line)
