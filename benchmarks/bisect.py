"""The bisection search beside plain recursive halving, on simulated faults; and the playbook's own cost a round."""

from __future__ import annotations

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from ansible_collections.gpuops.triage.plugins.plugin_utils.tasks.bisect.search import SearchRules, Status

from tests.unit.search.simulation import MODELS, Cluster, names, plant, search

ROOT = Path(__file__).parents[1]


def halve(cluster: Cluster) -> tuple[set[str], int, int]:
    """The baseline: run the whole set, then both halves of each set that fails. Returns suspects, rounds and trials."""
    suspects, rounds, trials = set(), 0, 0
    groups = [cluster.nodes]
    while groups:
        rounds, trials = rounds + 1, trials + len(groups)
        failed = [group for group in groups if cluster.run(group)[0] is not Status.PASS]
        suspects.update(group[0] for group in failed if len(group) == 1)
        splits = ((group[: len(group) // 2], group[len(group) // 2 :]) for group in failed if len(group) > 1)
        groups = [half for halves in splits for half in halves]
    return suspects, rounds, trials


def compare(title: str, models: list[str], count: int, seeds: int, rules: SearchRules, noise: float = 0) -> None:
    print(f"\n{title}: {count} nodes, {seeds} seeds a model. Rounds and trials are mean/most.")
    columns = f"{'right':>7} {'wronged':>8} {'rounds':>9} {'trials':>9}"
    print(f"{'':14} {'search':<36} | recursive halving\n{'':14} {columns} | {columns}")
    for model in models:
        ours, theirs, sat_out = [], [], 0
        for seed in range(seeds):
            cluster = plant(model, count, seed, noise=noise)
            run = search(cluster, rules)
            false_link = not set(map(frozenset, run.answer.links)) <= set(map(frozenset, cluster.links))
            wronged = false_link or not cluster.bad.issuperset(run.answer.suspects)
            ours.append((cluster.is_explained_by(run.answer), wronged, run.rounds, len(run.trials)))
            sat_out += any(tuple(sorted(link)) in run.answer.untested_pairs for link in cluster.links)

            suspects, rounds, trials = halve(plant(model, count, seed, noise=noise))
            # Halving can only name nodes, so it has no right answer for a link, a size or a broken test.
            right = suspects == cluster.bad and not cluster.links and not cluster.fails_from
            theirs.append((right, not cluster.bad.issuperset(suspects), rounds, trials))
        note = f"  ({sat_out} with the link among the pairs reported as untested)" if sat_out else ""
        print(f"{model:14} {_row(ours)} | {_row(theirs)}{note}")


def _row(runs: list[tuple[bool, bool, int, int]]) -> str:
    right, wronged, rounds, trials = zip(*runs, strict=True)
    costs = (f"{statistics.mean(cost):.1f}/{max(cost)}" for cost in (rounds, trials))
    return f"{statistics.mean(right):7.1%} {statistics.mean(wronged):8.1%} {next(costs):>9} {next(costs):>9}"


def overhead(count: int) -> None:
    """The test takes no time, so all of the playbook's time is ours or Ansible's."""
    print(f"\nThe playbook with the controller launcher, {count} nodes")
    bad = names(count)[count // 3]
    with tempfile.TemporaryDirectory() as folder:
        inventory = Path(folder, "cluster.ini")
        inventory.write_text("".join(f"{node} ansible_connection=local\n" for node in names(count)))

        def play(run_id: str) -> float:
            variables = {
                "triage_output_dir": folder,
                "triage_run_id": run_id,
                "triage_launcher": "controller",
                "triage_bisect_command": f"case ,$TRIAGE_NODES, in *,{bad},*) exit 1; esac",
            }
            program = Path(sys.executable).with_name("ansible-playbook")
            command = [program, "playbooks/bisect.yml", "-i", inventory, "-e", json.dumps(variables)]
            began = time.perf_counter()
            subprocess.run(command, cwd=ROOT, stdin=subprocess.DEVNULL, capture_output=True, check=True)
            return time.perf_counter() - began

        whole = statistics.median(play(f"run{number}") for number in range(3))
        # A finished search that is run again does everything but the rounds.
        fixed = statistics.median(play(f"run{number}") for number in range(3))
        found = json.loads(Path(folder, "run0/report.json").read_text())["bisect"]
    assert found["suspects"] == [bad]
    rounds = found["rounds"]
    print(f"{whole:.1f} s for {rounds} rounds and {found['trials']} trials, of which {fixed:.1f} s to start and report")
    print(f"{(whole - fixed) / rounds:.2f} s a round; {whole / rounds:.2f} s with the start and the report shared out")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=1000)
    seeds = parser.parse_args().seeds
    print("right: the whole answer. wronged: a good node or link was blamed.")
    single, triple = ["one node", "one NIC"], ["three nodes", "three NICs"]
    compare("Default settings", list(MODELS), 64, seeds, SearchRules())
    compare("Any trial also fails 2% of the time", list(MODELS), 64, seeds, SearchRules(), noise=0.02)
    compare("Default settings", single + triple, 512, max(1, seeds // 10), SearchRules())
    compare("Two trials at a time (halving's rounds ignore the cap)", single, 64, seeds, SearchRules(max_concurrent=2))
    overhead(64)


if __name__ == "__main__":
    main()
