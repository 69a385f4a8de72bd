"""How long the looks at many generated ranks take to judge: python -m benchmarks.stacks [--ranks 16384]."""

import argparse
import gc
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from tests.hard_cases import steps
from tests.unit.stacks.support import TORCH, bundle_of, frames, made_looks, verdict_of
from tests.unit.stacks.test_judging import IDLE_WORKER, ON_GPU, STUCK_WORKER, loads

RANKS_A_HOST, WORKERS_A_RANK = 8, 2


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ranks", type=int, default=16384)
    count = parser.parse_args().ranks
    deep = frames(*(f"{TORCH}/nn/modules/module.py:{1500 + depth} _call_impl" for depth in range(40)))
    stack = [ON_GPU.stacks[0][0], *deep, *ON_GPU.stacks[0][1:]]
    ranks = [replace(ON_GPU, stacks=[stack], children=[IDLE_WORKER] * WORKERS_A_RANK)] * count
    ranks[count // 3] = replace(loads(STUCK_WORKER), gpu=True)
    with tempfile.TemporaryDirectory() as folder:
        looks = made_looks(ranks, [60], a_host=RANKS_A_HOST)
        bundle = bundle_of(Path(folder), looks, dict.fromkeys(looks, steps(200)))
        del looks
        gc.freeze()
        gc.set_threshold(50_000)  # as transport/base.py does in the worker that judges
        began = time.perf_counter()
        verdict = verdict_of(bundle)
        seconds = time.perf_counter() - began
    assert verdict.ranks == (count // 3,), verdict.headline
    print(f"{count:,} ranks with {WORKERS_A_RANK} workers each, from the bundle to the verdict: {seconds:.1f} s")


if __name__ == "__main__":
    main()
