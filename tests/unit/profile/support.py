"""Small traces, written in several layouts."""

import json

from ansible_collections.gpuops.triage.plugins.plugin_utils.analysis.profile.analysis import analyze_traces
from ansible_collections.gpuops.triage.plugins.plugin_utils.analysis.profile.model import Thresholds, TraceFile

ALL_REDUCE = "ncclDevKernel_AllReduce_Sum_f32_RING_LL(ncclDevKernelArgsStorage<4096ul>)"


def span(cat, name, ts, dur, pid=1, **args):
    return {"ph": "X", "cat": cat, "name": name, "pid": pid, "tid": 1, "ts": ts, "dur": dur, "args": args}


def kernel(ts, dur, name="gemm"):
    return span("kernel", name, ts, dur, stream=7)


def step(number, ts, dur, pid=1):
    return span("user_annotation", f"ProfilerStep#{number}", ts, dur, pid)


def trace(events, rank=0, world_size=1, **metadata):
    info = {} if rank is None else {"distributedInfo": {"rank": rank, "world_size": world_size}}
    return {**info, **metadata, "traceEvents": events}


def lockstep(delays_ms, collective=ALL_REDUCE, start=0):
    """Each rank's events, where delays_ms[step][rank] passes before 80 ms of work and a 20 ms collective."""
    ranks = [[] for _ in delays_ms[0]]
    for number, delays in enumerate(delays_ms):
        end = start + (max(delays) + 100) * 1000
        for events, delay in zip(ranks, delays, strict=True):
            arrival = start + (delay + 80) * 1000
            events += [step(number, start, end - start), kernel(arrival - 80_000, 80_000)]
            events.append(kernel(arrival, end - arrival, collective))
        start = end
    return ranks


def by_rank(ranks):
    return {f"{rank}.json": trace(events, rank, len(ranks)) for rank, events in enumerate(ranks)}


def analyze(folder, files, rank_hosts=None, **thresholds):
    """`files` maps a name, or (host, name), to bytes or to something to write as JSON."""
    listed = []
    for index, (key, content) in enumerate(files.items()):
        host, name = key if isinstance(key, tuple) else (None, key)
        path = folder / str(index)
        path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        listed.append(TraceFile(path, name, host))
    return analyze_traces(listed, rank_hosts or {}, Thresholds(**thresholds))
