import pickle
from pathlib import Path

from ansible_collections.gpuops.triage.plugins.plugin_utils.analysis.recorder.analysis import (
    analyze_dumps,
    diagnose_runs,
)
from ansible_collections.gpuops.triage.plugins.plugin_utils.analysis.recorder.dump import summarize
from ansible_collections.gpuops.triage.plugins.plugin_utils.analysis.recorder.model import DumpFile

from .simulation import START_NS, stalled

LATER = START_NS / 1e9 + 10**6


def named(documents, name="fr/rank_{}", per_host=1, modified=LATER):
    """Pairs of file and document, with ranks dealt out to hosts; `per_host` of None makes them loose files."""
    return [
        (DumpFile(Path(), name.format(rank), per_host and f"gpu{rank // per_host:02}", modified), document)
        for rank, document in documents.items()
    ]


def analyze(pairs, rank_hosts=None, silent=(), order=()):
    """Everything but the reading of files."""
    return diagnose_runs([(file, summarize(document)) for file, document in pairs], rank_hosts or {}, silent, order)


def epoch_of(documents, per_host=1, **options):
    result = analyze(named(documents, per_host=per_host), **options)
    assert not result.skipped
    (epoch,) = result.epochs
    return epoch


def verdict(epoch):
    return epoch.outcome, epoch.culprit_ranks


def without(documents, *ranks):
    return {rank: document for rank, document in documents.items() if rank not in ranks}


def write(folder, name, content):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else pickle.dumps(content, protocol=2))
    return DumpFile(path, name, None, LATER)


def reason_for_skipping(folder, content):
    """Of a file among a job's sound dumps, whose answer it must not change."""
    files = [write(folder, f"rank_{rank}", document) for rank, document in stalled(3).dumps().items()]
    files.insert(2, write(folder, "old/rank_1", content))
    result = analyze_dumps(files, {}, ())
    ((name, _, reason),) = result.skipped
    assert (name, [verdict(epoch) for epoch in result.epochs]) == ("old/rank_1", [("never_arrived", [3])])
    return reason
