import json

import pytest
from ansible_collections.gpuops.triage.plugins.module_utils.logscan.collector import CHUNK
from ansible_collections.gpuops.triage.plugins.module_utils.logscan.masking import quote_scan
from ansible_collections.gpuops.triage.plugins.module_utils.logscan.scanner import Scanner
from ansible_collections.gpuops.triage.plugins.plugin_utils.catalog import load_catalog

FAULT = "CUDA error: uncorrectable ECC error encountered"
SECRET = "Zq7" * 12


@pytest.fixture(scope="module")
def scanner():
    return Scanner(load_catalog([]).for_hosts())


def assert_found_and_masked(scanner, text):
    scan = scanner.scan_text("log", text)
    assert any(FAULT in hit["text"] for hit in scan["hits"])
    assert "Zq" not in json.dumps(scan) and "q7" not in json.dumps(scan)


def test_no_cut_of_a_line_parts_a_secret_from_its_name(scanner):
    for width in range(0, 1000, 13):
        gap = "." * width
        assert_found_and_masked(scanner, f"HF_TOKEN={SECRET} {gap} {FAULT} {gap} https://me:{SECRET}@host\n")
        assert_found_and_masked(scanner, f"{gap} https://me:{SECRET}@host\n{FAULT}\n{gap} hf_{SECRET}\n")


@pytest.mark.parametrize("secret", [f"HF_TOKEN={SECRET}", f"password='{SECRET} {SECRET * 60}'", f"hf_{SECRET}"])
def test_nor_does_the_border_of_a_chunk(scanner, secret):
    for before_border in [*range(0, 60, 7), *range(1290, 1350, 7), 2000]:
        start = ". " * ((CHUNK - before_border) // 2)
        assert_found_and_masked(scanner, f"{start}{secret} {FAULT} {'. ' * 900}\nValueError: x\n")


def test_a_secret_longer_than_a_chunk(scanner):
    assert_found_and_masked(scanner, f"HF_TOKEN={SECRET * 9000} {FAULT}\n")


def test_a_long_line_at_the_end_of_the_previous_chunk(scanner):
    line = f"HF_TOKEN={SECRET * 900}\n"
    assert_found_and_masked(scanner, "\n" * (CHUNK - len(line)) + line + FAULT)


def test_fields_colours_and_secrets_of_several_lines(scanner):
    key = "\n".join(f"0: {line}" for line in [("aZQ7" + SECRET * 2)[:64], "Zq7Zq==", "-----END PRIVATE KEY-----"])
    for lines in (
        f"ValueError: \x1b[1mapi_key\x1b[0m={SECRET}",
        f"- name: HF_TOKEN\n  value: {SECRET}\na\nb\nc",
        f'Traceback (most recent call last):\n  File "a.py", line 1\nmy.LoginRefused: {"." * 190} s3://a:{SECRET}@b',
        key,
    ):
        assert_found_and_masked(scanner, f"{lines}\n{FAULT}\n")


def test_a_fault_is_found_even_where_it_is_masked(scanner):
    assert scanner.scan_text("log", f"token='{FAULT}'\n")["hits"]


def test_control_characters_are_spelt_out(scanner):
    [hit] = scanner.scan_text("log", f"a\x9b2J\n{FAULT} \u202eb\n")["hits"]
    assert hit["context"] == ["a\\x9b2J", f"{FAULT} \\u202eb"]


def test_a_scan_of_an_earlier_version_is_masked_when_read():
    hit = {"text": f"A_KEY={SECRET}\x9b", "line": 3, "context": ["name: A_KEY", f"value: {SECRET}", "\x9b"]}
    [quoted] = quote_scan({"hits": [hit]})["hits"]
    assert quoted == {"text": "A_KEY=***", "line": 3, "context": ["name: A_KEY", "value: ***", "\\x9b"]}
