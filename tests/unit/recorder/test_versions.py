"""What PyTorch's versions and backends record differently, as their source writes it."""

import json

import pytest
from ansible_collections.gpuops.triage.plugins.module_utils.evidence.dumps import looks_like_dump

from .simulation import Layout, Op, Simulation, stalled
from .support import epoch_of, verdict


def edited(documents, edit):
    for document in documents.values():
        for entry in document["entries"]:
            edit(entry)
    return documents


def as_2_3(document):
    """Groups have only each rank's own ids, and transfers count among the collectives."""
    kept = ("record_id", "pg_id", "op_id", "profiling_name", "time_created_ns", "input_sizes", "state", "retired")
    entries = [{"seq_id": entry["op_id"], **{key: entry[key] for key in kept}} for entry in document["entries"]]
    config = {place: json.loads(group["ranks"]) for place, group in enumerate(document["pg_config"].values())}
    return {"entries": entries, "version": "1.4", "pg_config": config}


def as_2_2(document):
    """A bare list with no members, and no peers."""
    entries = as_2_3(document)["entries"]
    for entry in entries:
        del entry["record_id"], entry["op_id"]
        entry["profiling_name"] = entry["profiling_name"].split()[0]
        entry["time_created_us"] = entry.pop("time_created_ns") // 1000
    return entries


def in_format(convert, simulation):
    return {rank: convert(document) for rank, document in simulation.dumps().items()}


@pytest.mark.parametrize("convert", [as_2_2, as_2_3])
@pytest.mark.parametrize("culprit", range(8))
def test_a_stall_is_named_in_groups_without_names(convert, culprit):
    assert verdict(epoch_of(in_format(convert, stalled(culprit, Layout(tp=4, dp=2))))) == ("never_arrived", [culprit])


@pytest.mark.parametrize("convert", [as_2_2, as_2_3])
def test_groups_that_share_only_an_id_may_make_different_calls(convert):
    simulation = Simulation(Layout(tp=2, dp=2))
    for rank in (2, 3):
        simulation.programs[rank] = [
            Op("2", "broadcast") if op.group == "2" else op for op in simulation.programs[rank]
        ]
    assert verdict(epoch_of(in_format(convert, simulation.run()))) == ("healthy", [])


@pytest.mark.parametrize("convert", [as_2_2, as_2_3])
def test_an_old_pipeline_never_blames_a_victim(convert):
    assert verdict(epoch_of(in_format(convert, Simulation(Layout(pp=4)).run()))) == ("healthy", [])
    for culprit in range(4):
        # PyTorch 2.2 names no peers, so only a collective can show who is absent.
        named = convert is as_2_3
        expected = ("never_arrived", [culprit]) if named else ("inconclusive", [])
        assert verdict(epoch_of(in_format(convert, stalled(culprit, Layout(pp=4))))) == expected


def test_groups_from_one_split_share_a_name():
    simulation = Simulation(Layout(tp=2, dp=2))
    for rank in (2, 3):
        simulation.change(rank, 11, size=99)
    simulation.stall(0, 11)
    documents = edited(simulation.run().dumps(), lambda entry: entry.update(process_group=(str(entry["pg_id"]), "")))
    for document in documents.values():
        document["pg_config"] = {str(place): group for place, group in enumerate(document["pg_config"].values())}
    epoch = epoch_of(documents)
    assert (*verdict(epoch), epoch.chain[0].ranks) == ("never_arrived", [0], "1")


def as_xccl(entry):
    """It retires a call as it issues it, and the state then stays as it was."""
    entry.update(profiling_name=entry["profiling_name"].replace("nccl", "xccl"), state="scheduled", retired=True)


def test_xccl_shows_a_stall_but_neither_health_nor_the_network():
    assert verdict(epoch_of(edited(stalled(2, Layout(dp=4)).dumps(), as_xccl))) == ("never_arrived", [2])
    assert verdict(epoch_of(edited(Simulation(Layout(dp=4)).run().dumps(), as_xccl))) == ("inconclusive", [])


def test_a_rank_that_receives_from_anyone_is_not_idle():
    simulation = Simulation(Layout(dp=4))
    simulation.programs[2][3:] = [Op("1", "recv", transfers=(("recv", 0),))]
    documents = simulation.run().dumps()
    documents[2]["entries"][-1]["profiling_name"] = "nccl:recv 2<-?"
    assert verdict(epoch_of(documents)) == ("inconclusive", [])


def test_a_backends_name_may_hold_a_hyphen():
    assert epoch_of(stalled(3, backend="nccl-lazy").dumps()).collective.operation == "_all_gather_base"


def test_an_uneven_all_gather_is_no_mismatch():
    documents = Simulation(Layout(dp=4)).run().dumps()
    for rank, document in documents.items():
        sizes = {"input_sizes": [[rank + 1]], "output_sizes": [[1], [2], [3], [4]]}
        document["entries"][-1].update(sizes, profiling_name="nccl:all_gather")
    assert verdict(epoch_of(documents)) == ("healthy", [])


def test_json_that_opens_with_a_call_of_many_tensors_is_recognised():
    document = stalled(3).dump(0)
    document["entries"][0]["input_sizes"] = [[1024]] * 1000
    assert looks_like_dump(json.dumps(document, sort_keys=True).encode()[:4096])
