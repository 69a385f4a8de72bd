"""What has nothing to do with a job's end changes nothing in its verdict."""

import re

from hypothesis import given, settings
from hypothesis import strategies as st

from tests import hard_cases
from tests.hard_cases import DONE, joined, raised, steps

from .support import CATALOG, CLOSED, ECC, ILLEGAL, KILLED, TIMEOUT, judged, log, retry_exceeded, time_limit

WORK = steps(300)
ENDINGS = [ECC, ILLEGAL, KILLED, TIMEOUT, CLOSED, time_limit(0), retry_exceeded("10.1.0.9"), "KeyError: 'x'", DONE]
# Each case is its logs by path. A folder is a host's.
CASES = [
    {"gpu01/job.log": f"{WORK}{line}\n", "gpu02/job.log": WORK + (DONE if line == DONE else "")} for line in ENDINGS
]
CASES += [
    case["files"]
    for case in hard_cases.CASES.values()
    if all(re.fullmatch(r"(gpu0\d/)?job\.log", path) for path in case["files"])
]
FAULTS = sorted(
    {
        phrase.strip()
        for entry in CATALOG.entries
        for phrase in entry.phrases
        if entry.cause not in ("none", "unknown") and re.fullmatch(r"[\w /-]{12,}", phrase)
    }
)
MENTIONS = [
    "retry_on: ['timeout', '{}']",
    '  "fatal_errors": ["{}"],',
    "Namespace(lr=0.1, ignore_errors='{}')",
    "RESTART_PATTERNS={}",
    "commit 3fa9c1d Handle {}",
    "3fa9c1d Add a test for {}",
    "# restart the job after {}",
    "+ echo looking out for {}",
    "+ grep -c '{}' job.log",
    "The launcher will restart the job on {}",
    "This may cause {}",
    "No {} found",
]
SURVIVED = [
    "WARNING {}; retrying\n",
    "[W1016 00:45:39.558 utils.cpp:125] {}\n",
    raised("RuntimeError: {}", opening="Warm-up failed with: "),
    "Exception in thread Thread-1:\n" + raised("RuntimeError: {}"),
    "{}\n",
]
EXIT_NOISE = [
    "[rank1]:[W1016 00:45:39.55 TCPStore.cpp:125] [c10d] recvValue failed: Connection was likely closed.\n",
    "gpu01:7:9 [0] proxy.cc:1497 NCCL WARN [Service thread] Could not receive type from localRank 0\n",
    "Exception ignored in atexit callback: <function _exit_function>\n"
    + raised("BrokenPipeError: [Errno 32] Broken pipe"),
    raised(
        "FileNotFoundError: [Errno 2] gone",
        where='File "/usr/lib/python3.10/multiprocessing/util.py", line 3, in _run_finalizers',
    ),
    "[rank0]:[W1016 00:45:39.55 ProcessGroupNCCL.cpp:1250] Warning: WARNING: process group has NOT been destroyed\n",
]
known_cases = st.sampled_from(CASES)
quickly = settings(max_examples=120)


def answer(files):
    scans = [log(path.rpartition("/")[0] or None, text, name=path) for path, text in files.items()]
    verdict = judged(*scans, hosts={}).verdict
    return verdict.cause, verdict.suspects


def with_text(files, which, before="", after=""):
    path = list(files)[which % len(files)]
    return files | {path: before + files[path] + after}


@quickly
@given(known_cases, st.sampled_from(MENTIONS), st.sampled_from(FAULTS), st.integers(0, 1))
def test_a_mention(files, form, fault, which):
    assert answer(with_text(files, which, before=form.format(fault) + "\n")) == answer(files)


@quickly
@given(known_cases, st.sampled_from(SURVIVED), st.sampled_from(FAULTS), st.integers(0, 1))
def test_a_survived_error(files, form, fault, which):
    if not fault.startswith("DUE TO") and not re.search(r"TERM_|job|limit|reempted|resource|deadline", fault):
        assert answer(with_text(files, which, before=form.format(fault) + steps(2500))) == answer(files)


@quickly
@given(known_cases, st.sampled_from(EXIT_NOISE), st.integers(0, 1))
def test_exit_noise(files, noise, which):
    assert answer(with_text(files, which, after=noise)) == answer(files)


@quickly
@given(known_cases, known_cases)
def test_another_jobs_files(files, others):
    def of_job(some, number):
        return {path.replace("job.log", f"slurm-{number}.log"): text for path, text in some.items()}

    assert answer(of_job(others, 100) | of_job(files, 101)) == answer(of_job(files, 101))


@quickly
@given(known_cases, st.sampled_from(ENDINGS[:-1]))
def test_an_earlier_run(files, ending):
    earlier = (
        joined(["gpu07"]) + WORK + raised(ending, "[rank0]: ") + "srun: error: gpu07: task 0: Exited with exit code 1\n"
    )
    cause, suspects = answer(
        {path: f"{earlier}Setting OMP_NUM_THREADS to 1\n{steps(3)}{text}" for path, text in files.items()}
    )
    expected_cause, expected_suspects = answer(files)
    if ending != ECC:
        assert (cause, suspects) == (expected_cause, expected_suspects)
    else:
        assert cause == ("node" if expected_cause == "none" else expected_cause) and set(expected_suspects) <= set(
            suspects
        )


@quickly
@given(
    known_cases,
    st.sampled_from(["node{}", "nid00{}", "dgx-a100-{}", "ip-10-0-3-{}"]),
    st.permutations(["04", "17", "23"]),
)
def test_renaming_the_hosts_only_renames_the_answer(files, form, numbers):
    def renamed(text):
        return re.sub(r"gpu0([123])", lambda name: form.format(numbers[int(name[1]) - 1]), text)

    cause, suspects = answer(files)
    assert answer({renamed(path): renamed(text) for path, text in files.items()}) == (
        cause,
        sorted(map(renamed, suspects)),
    )
