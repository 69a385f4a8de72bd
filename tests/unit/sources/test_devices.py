"""The device readers, from a tool's output to the findings."""

import json
import os
import re
from pathlib import Path

import pytest
from ansible_collections.gpuops.triage.plugins.module_utils.deadline import Command
from ansible_collections.gpuops.triage.plugins.module_utils.sources import amd, devices, nvidia
from ansible_collections.gpuops.triage.plugins.plugin_utils.analysis.devices import device_faults, gpu_identities
from hypothesis import given, settings
from hypothesis import strategies as st

from ..faults.support import TIMEOUT, log, outcome

H200 = (Path(__file__).parents[2] / "data/nvidia-smi/query.xml").read_text()
NO_DRIVER = "NVIDIA-SMI has failed because it couldn't communicate with the NVIDIA driver."
LOST = "Unable to determine the device handle for GPU6: 0000:C1:00.0: Unknown Error"


@pytest.fixture(autouse=True)
def sysfs(tmp_path, monkeypatch):
    for module in (devices, amd):
        monkeypatch.setattr(module, "SYS", str(tmp_path))
    monkeypatch.setattr(devices, "ROCM_BIN", str(tmp_path / "rocm"))
    monkeypatch.setattr(devices, "OWN_CGROUP", str(tmp_path / "cgroup"))

    def write(folder, files):
        for name, text in files.items():
            (tmp_path / folder / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / folder / name).write_text(text + "\n")

    return write


@pytest.fixture
def nvidia_smi(install, tmp_path):
    def read(output, status=0):
        (tmp_path / "output").write_text(output)
        install("nvidia-smi", f'[ "$*" = "-q -x" ] || exit 2; cat {tmp_path}/output; exit {status}')
        return json.loads(json.dumps(devices.read_devices(10)))

    return read


def edited(**values):
    text = H200
    for name, value in values.items():
        text, count = re.subn(f"(?<=<{name}>)[^<]*", value, text, count=1)
        assert count
    return text


def found(state):
    return [(fault.signature, fault.cause) for fault in device_faults({"gpu01": state})]


def test_a_host_without_devices(install):
    state = devices.read_devices(10)
    assert {reading["outcome"] for reading in state.values()} == {"absent"}
    assert (list(state), found(state), gpu_identities(state)) == (["nvidia-smi", "amd-smi", "infiniband"], [], [])


def test_a_real_healthy_h200(nvidia_smi):
    state = nvidia_smi(H200)
    assert (state["nvidia-smi"]["outcome"], found(state)) == ("read", [])
    assert gpu_identities(state) == [
        {
            "index": 0,
            "bus_id": "00000000:00:06.0",
            "serial": "1650000000001",
            "uuid": "GPU-11111111-2222-3333-4444-555555555555",
            "model": "NVIDIA H200",
            "driver": "580.178.04",
        }
    ]


@pytest.mark.parametrize(
    ("element", "value", "signature", "cause"),
    [
        ("dram_uncorrectable", "2", "gpu-ecc-count", "node"),
        ("sram_uncorrectable_parity", "1", "gpu-ecc-count", "node"),
        ("remapped_row_pending", "Yes", "gpu-remap-pending", "node"),
        ("remapped_row_failure", "Yes", "gpu-remap-failed", "node"),
        ("pending_retirement", "Yes", "gpu-retirement-pending", "node"),
        ("tpc_repair_pending", "Yes", "gpu-repair-pending", "node"),
        ("unrepairable_memory", "Yes", "gpu-unrepairable-memory", "node"),
        ("gpu_recovery_action", "Drain and Reset", "gpu-recovery-action", "node"),
        ("gpu_recovery_action", "Reboot", "gpu-recovery-action", "node"),
        ("gpu_temp", "GPU requires reset", "gpu-unreadable", "node"),
        ("state", "In Progress", "gpu-fabric-not-ready", "node"),
        ("state", "Not Started", "gpu-fabric-status", "none"),
        ("status", "Insufficient Resources", "gpu-fabric-status", "none"),
        ("summary", "Unhealthy", "gpu-fabric-unhealthy", "node"),
        ("route_unhealthy", "True", "gpu-fabric-unhealthy", "node"),
        ("incorrect_configuration", "Insufficient Nvlink Resources", "gpu-fabric-unhealthy", "node"),
        ("summary", "Limited Capacity", "gpu-fabric-degraded", "none"),
        ("bandwidth", "Degraded", "gpu-fabric-degraded", "none"),
        ("route_recovery_in_progress", "True", "gpu-fabric-degraded", "none"),
        ("access_timeout_recovery", "True", "gpu-fabric-degraded", "none"),
        ("sram_threshold_exceeded", "Yes", "gpu-sram-threshold-exceeded", "none"),
        ("clocks_event_reason_hw_thermal_slowdown", "Active", "gpu-hardware-slowdown", "none"),
    ],
)
def test_each_bad_state(nvidia_smi, element, value, signature, cause):
    assert found(nvidia_smi(edited(**{element: value}))) == [(signature, cause)]


@pytest.mark.parametrize("summary", ["Healthy", "N/A", "Unknown Error"])
@pytest.mark.parametrize("configuration", ["None", "N/A", "Insufficient Permissions"])
def test_a_sound_fabric_is_no_fault(nvidia_smi, summary, configuration):
    flags = dict.fromkeys(["route_recovery_in_progress", "route_unhealthy", "access_timeout_recovery"], "False")
    joined = {"state": "Completed", "status": "Success", "bandwidth": "Full", "partition_assigned": "True"}
    assert found(nvidia_smi(edited(summary=summary, incorrect_configuration=configuration, **joined, **flags))) == []


def test_an_unhealthy_fabric_accuses_one_host_but_not_a_whole_rack(nvidia_smi):
    sound, unhealthy = nvidia_smi(H200), nvidia_smi(edited(summary="Unhealthy"))
    hosts = [f"gpu{number:02}" for number in range(1, 9)]
    logs = [log(host, TIMEOUT) for host in hosts]
    one = device_faults({**dict.fromkeys(hosts, sound), "gpu03": unhealthy})
    assert outcome(*logs, extra=one) == ("node", ["gpu03"], ["gpu03"])
    cause, _, suspects = outcome(*logs, extra=device_faults(dict.fromkeys(hosts, unhealthy)))
    assert (cause, suspects) == ("network", [])


def test_old_and_corrected_errors_and_odd_process_names_are_no_fault(nvidia_smi):
    text = edited(dram_correctable="900", remapped_row_unc="3", gpu_recovery_action="N/A", process_name="a <&\x01")
    before, lifetime = text.split("<aggregate>")
    state = nvidia_smi(before + "<aggregate>" + lifetime.replace("<dram_uncorrectable>0", "<dram_uncorrectable>7"))
    assert (state["nvidia-smi"]["state"]["gpus"][0]["uncorrectable_lifetime"], found(state)) == (7, [])


def test_an_older_driver(nvidia_smi):
    state = nvidia_smi(
        '<nvidia_smi_log><driver_version>470.57</driver_version><gpu id="00000000:3B:00.0"><serial>N/A</serial>'
        "<gpu_reset_status><reset_required>Yes</reset_required></gpu_reset_status><ecc_errors><volatile><double_bit>"
        "<device_memory>1</device_memory><total>1</total></double_bit></volatile></ecc_errors></gpu></nvidia_smi_log>"
    )
    gpu = state["nvidia-smi"]["state"]["gpus"][0]
    assert (gpu["serial"], gpu["remap_pending"], gpu["uncorrectable"]) == (None, None, 1)
    assert found(state) == [("gpu-reset-required", "node"), ("gpu-ecc-count", "node")]


@pytest.mark.parametrize(
    ("output", "gpus"),
    [(LOST, 0), (f"{LOST}\n{H200}", 1), (H200.replace("</gpu>", f"</gpu>\n{LOST}"), 1), (f"{H200[:200]}\n{LOST}", 0)],
    ids=["alone", "before", "within", "cut short"],
)
def test_a_lost_gpu(nvidia_smi, output, gpus):
    state = nvidia_smi(output, 15)
    (fault,) = device_faults({"gpu01": state})
    assert (fault.signature, fault.gpu, len(gpu_identities(state))) == ("gpu-lost", "0000:C1:00.0", gpus)


def test_no_driver_is_a_fault_only_where_there_are_gpus(nvidia_smi, sysfs):
    assert found(nvidia_smi(NO_DRIVER, 9)) == []
    sysfs("bus/pci/devices/0000:3b:00.0", {"vendor": "0x10de", "class": "0x030200"})
    assert found(nvidia_smi(NO_DRIVER, 9)) == [("gpu-driver-down", "node")]
    assert found(nvidia_smi("Failed to initialize NVML: Driver/library version mismatch", 18))[0][1] == "node"
    sysfs(".", {"cgroup": "0::/system.slice/slurmstepd.scope/job_7/step_extern/user/task_special"})
    assert found(nvidia_smi("No devices were found", 6)) == []


@pytest.mark.parametrize("status", [8, 10, 15])
def test_an_exit_status_alone_shows_broken_hardware(nvidia_smi, status):
    assert found(nvidia_smi(H200, status)) == found(nvidia_smi("", status)) == [("gpu-lost", "node")]


def test_a_corrupt_inforom_leaves_the_report_whole(nvidia_smi):
    state = nvidia_smi(H200, 14)
    assert (state["nvidia-smi"]["outcome"], found(state)) == ("read", [("gpu-inforom-corrupt", "none")])


@pytest.mark.parametrize(
    ("tool", "vendor", "output"),
    [
        ("nvidia-smi", "0x10de", "<nvidia_smi_log> </nvidia_smi_log>"),
        ("amd-smi", "0x1002", "[]"),
        ("amd-smi", "0x1002", "ERROR:root:Unable to detect any GPU devices"),
        ("rocm-smi", "0x1002", "WARNING: No AMD GPUs specified"),
    ],
)
def test_a_tool_that_lists_none_of_the_gpus_on_the_bus(install, sysfs, tool, vendor, output):
    install(tool, f"echo '{output}'")
    assert found(devices.read_devices(10)) == []
    sysfs("bus/pci/devices/0000:3b:00.0", {"vendor": vendor, "class": "0x120000"})
    assert found(devices.read_devices(10)) == [("gpu-driver-down", "node")]


@pytest.mark.parametrize("status", [7, 199])
def test_amd_smi_has_no_list_command_without_amdgpu(install, sysfs, tmp_path, status):
    error = {"error": "AMD-SMI Command 'list' is not supported on the system.", "code": status}
    (tmp_path / "output").write_text(f"amdsmi_cli_exceptions.AmdSmiCommandNotSupportedException: {json.dumps(error)}")
    install("amd-smi", f"cat {tmp_path}/output; exit {status}")
    assert found(devices.read_devices(10)) == []
    sysfs("bus/pci/devices/0000:3b:00.0", {"vendor": "0x1002", "class": "0x120000"})
    (fault,) = device_faults({"gpu01": devices.read_devices(10)})
    assert (fault.signature, fault.cause, "amdgpu driver is not loaded" in fault.text) == (
        "gpu-driver-down",
        "node",
        True,
    )


@pytest.mark.parametrize(
    "line", [NO_DRIVER, "NVRM: No NVIDIA GPU found.", "modprobe: ERROR: could not insert 'nvidia': No such device"]
)
def test_nvidias_complaints_mean_nothing_on_an_amd_host(install, nvidia_smi, line):
    install("amd-smi", """echo '[{"gpu": 0, "bdf": "0000:05:00.0"}]'""")
    extra = device_faults({"gpu01": nvidia_smi(NO_DRIVER, 9)})
    assert outcome(log("gpu01", line), extra=extra) == ("none", [], [])
    assert outcome(log("gpu02", line), extra=extra)[0] == ("unknown" if "NVRM" in line else "node")


def test_amds_complaints_mean_nothing_on_an_nvidia_host(install, nvidia_smi):
    line = "ERROR:root:Driver not initialized (amdgpu not found in modules)"
    install("rocm-smi", f"echo '{line}'")
    assert outcome(log("gpu01", line, TIMEOUT), extra=device_faults({"gpu01": nvidia_smi(H200)})) == ("unknown", [], [])


def test_what_could_not_be_read_is_not_called_read(nvidia_smi):
    denied = nvidia_smi("Failed to initialize NVML: Insufficient Permissions", 4)
    assert (denied["nvidia-smi"]["outcome"], found(denied)) == ("denied", [])
    bomb = '<!DOCTYPE a [<!ENTITY b "c">]><nvidia_smi_log>&b;</nvidia_smi_log>'
    for output in ("", H200[:5000], bomb):
        assert nvidia_smi(output)["nvidia-smi"]["outcome"] == "failed"


@pytest.mark.parametrize("tool", ["nvidia-smi", "amd-smi", "rocm-smi"])
def test_a_tool_that_hangs_is_a_finding(install, tool):
    install(tool, "exec sleep 100")
    assert found(devices.read_devices(0.4)) == [("gpu-tool-hung", "node")]


@pytest.mark.parametrize("wrap", [lambda gpus: gpus, lambda gpus: {"gpu_data": gpus}], ids=["ROCm 6", "ROCm 7"])
def test_amd_smi(install, wrap):
    static = {"asic": {"market_name": "MI300X"}, "board": {"product_serial": "S1"}, "driver": {"version": "6.8.5"}}
    answers = {
        "list": [{"gpu": 0, "bdf": "0000:05:00.0", "uuid": "u0"}, {"gpu": 1, "bdf": "0000:26:00.0", "uuid": "u1"}],
        "static": wrap([{"gpu": 0, **static}, {"gpu": 1, "asic": "N/A"}]),
        "metric": wrap([{"gpu": 0, "ecc": "N/A"}, {"gpu": 1, "ecc": {"total_uncorrectable_count": 4}}]),
    }
    cases = "".join(f"{query}) echo '{json.dumps(answer)}';; " for query, answer in answers.items())
    install("amd-smi", f"echo '[WARNING] a notice'; case $1 in {cases} esac")
    state = devices.read_devices(10)
    assert [(fault.signature, fault.gpu) for fault in device_faults({"a": state})] == [
        ("gpu-ecc-count", "0000:26:00.0")
    ]
    assert list(gpu_identities(state)[0].values()) == [0, "0000:05:00.0", "S1", "u0", "MI300X", "6.8.5"]


@pytest.mark.parametrize("name", ["uncorrectable", "total_uncorrectable", "total_uncorrectable_count"])
def test_amd_smi_counts_errors_by_any_releases_name_though_static_fails(install, name):
    answer = json.dumps([{"gpu": 0, "bdf": "0000:05:00.0", "ecc": {name: 2}}])
    answers = f"""list) echo '[{{"gpu": 0}}]';; static) exit 1;; metric) echo '{answer}';;"""
    install("amd-smi", f"case $1 in {answers} esac")
    assert found(devices.read_devices(10)) == [("gpu-tool-failed", "none"), ("gpu-ecc-count", "node")]


def test_rocm_smi(install, sysfs):
    answer = {"card0": {"PCI Bus": "0000:C1:00.0", "Card series": "MI250X"}, "system": {"Driver version": "5.18"}}
    install("rocm-smi", f"echo '{json.dumps(answer)}'; exit 2")
    sysfs("bus/pci/devices/0000:c1:00.0/ras", {"umc_err_count": "ue: 0\nce: 9"})
    state = devices.read_devices(10)
    assert (state["rocm-smi"]["outcome"], found(state), gpu_identities(state)[0]["driver"]) == ("read", [], "5.18")
    sysfs("bus/pci/devices/0000:c1:00.0/ras", {"gfx_err_count": "ue: 1\nce: 0"})
    assert found(devices.read_devices(10)) == [("gpu-ecc-count", "node")]
    install("rocm-smi", "echo 'ERROR:root:Driver not initialized (amdgpu not found in modules)' >&2")
    assert devices.read_devices(10)["rocm-smi"]["outcome"] == "failed"


def test_infiniband_ports_and_an_adapter_that_hangs(install, sysfs, tmp_path):
    files = {"state": "1: DOWN", "phys_state": "2: Polling", "rate": "10 Gb/sec (4X SDR)", "link_layer": "InfiniBand"}
    sysfs("class/infiniband/mlx5_0/ports/1", {**files, "counters/link_downed": "3"})
    (port,) = devices.read_devices(10)["infiniband"]["state"]["ports"]
    assert list(port.values()) == ["mlx5_0:1", "DOWN", "Polling", "10 Gb/sec (4X SDR)", "InfiniBand", 3]
    sysfs("class/infiniband/mlx5_1/ports/1", {"rate": ""})
    os.mkfifo(tmp_path / "class/infiniband/mlx5_1/ports/1/state")
    state = devices.read_devices(0.5)
    assert (state["infiniband"]["state"]["ports"], found(state)) == ([port], [("ib-adapter-hung", "node")])
    assert "mlx5_1:1" in state["infiniband"]["reason"]


@settings(max_examples=60)
@given(st.integers(0, len(H200)), st.integers(0, 300), st.text(max_size=10))
def test_damaged_xml_accuses_nobody(start, length, noise):
    reading = nvidia.parse(Command("ran", 0, H200[:start] + noise + H200[start + length :]))
    assert reading["outcome"] in ("read", "failed")
    assert found({"nvidia-smi": reading}) == []


KEYS = st.sampled_from(["gpu", "gpu_data", "ecc", "asic", "bdf", "card0", "system", "total_uncorrectable_count"])
JSON = st.recursive(st.none() | st.integers() | st.text(), lambda part: st.lists(part) | st.dictionaries(KEYS, part))


@settings(max_examples=60)
@given(JSON)
def test_any_json_gives_numbered_gpus(answer):
    for state in (amd.parse_amd_smi([answer]), amd.parse_rocm_smi(answer)):
        assert all(isinstance(gpu["index"], int) for gpu in state["gpus"])
