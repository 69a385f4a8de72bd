"""Findings that come from comparing hosts."""

import pytest
from ansible_collections.gpuops.triage.plugins.plugin_utils.analysis.devices import device_faults


def host(gpus=8, model="H100", machine="big", ports="", times_down=0, **more):
    """`ports` has a letter a port: active, down, slow or missing."""
    boards = [{"index": index, "bus_id": f"0000:{index:02x}:00.0", "model": model} for index in range(gpus)]
    links = [
        {
            "name": f"mlx5_{index}:1",
            "state": "DOWN" if kind == "d" else "ACTIVE",
            "physical_state": "Polling",
            "rate": "400 Gb/sec (4X NDR)" if kind == "a" else "100 Gb/sec (1X NDR)",
            "times_down": times_down,
        }
        for index, kind in enumerate(ports)
        if kind != "m"
    ]
    return {
        "nvidia-smi": {"outcome": "read", "reason": "", "state": {"gpus": boards, "machine": machine, **more}},
        "infiniband": {"outcome": "read" if links else "absent", "state": {"ports": links, "machine": machine}},
    }


def found(*hosts):
    states = {str(number): state for number, state in enumerate(hosts)}
    return [(int(fault.host), fault.cause) for fault in device_faults(states)]


@pytest.mark.parametrize(
    ("counts", "accused"),
    [
        ([8, 8, 7, 8], [2]),
        ([8, 7], [1]),
        ([8, 8, 8, 7, 6], [3, 4]),
        ([8, 8, 4], [2]),
        ([8, 8, 8, 4, 4], []),
        ([8, 4], []),
        ([4, 4, 8], []),
        ([7], []),
    ],
)
def test_gpu_counts(counts, accused):
    assert found(*map(host, counts)) == [(index, "node") for index in accused]


@pytest.mark.parametrize("other", [{"model": "A100"}, {"machine": "small"}, {"confined": True}])
def test_hosts_of_another_kind_or_inside_a_job_are_not_compared(other):
    assert found(host(), host(), host(3, **other)) == []


def test_a_partitioned_board_counts_once():
    split = host(0)
    split["nvidia-smi"]["state"]["gpus"] = [
        {"index": 0, "bus_id": f"0000:{board:02x}:00.{part}", "model": "H100"}
        for board in range(8)
        for part in range(8)
    ]
    assert found(split, split, host()) == []


@pytest.mark.parametrize(("machine", "expected"), [("big", [(1, "node")]), ("login", [])])
def test_no_driver_beside_peers_with_gpus(machine, expected):
    bare = host(0, machine=machine)
    bare["nvidia-smi"].update(outcome="failed", reason="No devices were found")
    assert found(host(), bare) == expected


@pytest.mark.parametrize(
    ("layouts", "expected"),
    [
        (["aad", "aad", "aad"], []),
        (["aad", "aad", "ada"], []),
        (["aa", "aa", ""], []),
        (["aad", "aad", "add"], [(2, "network")]),
        (["aa", "aa", "am"], [(2, "network")]),
        (["aa", "aa", "aa", "ad", "ad"], [(3, "none"), (4, "none")]),
        (["aa", "ad"], [(1, "none")]),
        (["ad", "ad", "aa"], []),
        (["aa", "aa", "as"], [(2, "none")]),
    ],
)
def test_ports(layouts, expected):
    assert found(*(host(ports=layout) for layout in layouts)) == expected


def test_a_link_that_was_once_up_is_no_unused_port():
    assert found(host(ports="aa"), host(ports="ad", times_down=1)) == [(1, "network")]


def test_one_bad_host_among_4096():
    assert found(*[host(ports="a" * 8)] * 4095, host(7, ports="a" * 7 + "d")) == [(4095, "node"), (4095, "network")]
