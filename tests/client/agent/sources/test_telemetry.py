import ctypes
import os
import subprocess
import time
from pathlib import Path

import pynvml
import pytest

from runyard.agent.sources import nvml, telemetry, usage
from runyard.records import SYSTEM
from tests.client.agent.sources.conftest import SOURCES, series_in


def compile_nvml(folder, *flags):
    library = folder / nvml.LIBRARY
    source = Path(__file__).with_name("fake_nvml.c")
    subprocess.run(["cc", "-shared", "-fPIC", *flags, "-o", library, source], check=True)
    return str(library)


def lay_out(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return str(root)


def test_layouts_are_those_of_nvidias_own_bindings():
    def layout(kind):
        return [(getattr(kind, name).offset, ctypes.sizeof(of)) for name, of in kind._fields_]

    for ours, theirs in (
        (nvml._Utilization, pynvml.c_nvmlUtilization_t),
        (nvml._Memory, pynvml.c_nvmlMemory_t),
        (nvml._MemoryV2, pynvml.c_nvmlMemory_v2_t),
        (nvml._Temperature, pynvml.c_nvmlTemperature_v1_t),
    ):
        assert layout(ours) == layout(theirs)
    assert nvml._version(nvml._MemoryV2, 2) == pynvml.nvmlMemory_v2
    assert nvml._version(nvml._Temperature, 1) == pynvml.nvmlTemperature_v1


@pytest.mark.services
def test_container_with_an_old_driver_has_every_card_that_it_shows(tmp_path, monkeypatch):
    monkeypatch.setattr(nvml, "LIBRARY", compile_nvml(tmp_path, "-DOLD"))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    found = nvml.Gpus().read()
    assert [found[f"gpu{card}/temperature"] for card in range(3)] == [60, 61, 62]
    assert found["gpu2/memory"] == 11 << 30


@pytest.mark.services
def test_replica_reports_its_own_cards_and_leaves_out_what_one_cannot_tell(agent, server, tmp_path):
    compile_nvml(tmp_path)
    agent.environment |= {"LD_LIBRARY_PATH": str(tmp_path), "CUDA_VISIBLE_DEVICES": "GPU-c,GPU-b,lost"}
    agent.start(agent.python("wait_for('go')"), sources={**SOURCES, "gpus": 3})
    server.wait_for(lambda: "worker-0/gpu0/use" in series_in(server.points, SYSTEM))
    agent.release("go")
    agent.wait()
    found = {
        key[9:]: points[0][1] for key, points in series_in(server.points, SYSTEM).items() if "gpu" in key
    }
    assert found == {
        "gpu0/use": 92,
        "gpu0/memory": 10 << 30,
        "gpu0/power": 250.5,
        "gpu0/temperature": 62,
        "gpu1/use": 91,
        "gpu1/memory": 10 << 30,
        "gpu1/temperature": 61,
    }


def test_gpus_without_nvml_give_a_warning(bench, monkeypatch):
    monkeypatch.setattr(nvml, "LIBRARY", "libabsent.so")
    assert telemetry._gpu_reader(bench.outlet())() == {}
    assert "The GPUs are not measured: libabsent.so" in bench.warnings()[0]


def test_replica_reports_what_its_own_processes_use(agent, server):
    job = """
        shared = bytearray(os.urandom(1 << 20)) * 100
        open("file", "wb").write(os.urandom(3 << 20))
        for _ in range(3):
            if not os.fork():
                break
        wait_for("go")
    """
    agent.start(agent.python(job), sources={**SOURCES, "replica": "ps-2"})
    server.wait_for(lambda: server.points)
    agent.release("go")
    assert agent.wait() == 0
    found = {key: points[0] for key, points in series_in(server.points, SYSTEM).items()}
    assert 100 << 20 < found["ps-2/memory"][1] < 250 << 20  # not four times the shared pages
    assert 3 << 20 <= found["ps-2/disk_used"][1] < 4 << 20
    assert 0 <= found["ps-2/cpu"][1] < 4
    assert abs(found["ps-2/cpu"][0] - time.time()) < 100


def test_time_of_a_child_that_has_ended_still_counts():
    before = usage.cpu_seconds([os.getpid()])
    subprocess.run(["python3", "-Sc", "import time\nwhile time.process_time() < 0.1: pass"], check=True)
    assert usage.cpu_seconds([os.getpid()]) - before >= 0.08


def test_rates_leave_out_what_is_unreadable_or_has_fallen(monkeypatch, tmp_path):
    def unreadable(*_, **__):
        raise PermissionError

    seconds, written, now = iter([10, 16]), iter([9, 9, 5, 5]), iter([100, 104])
    monkeypatch.setattr(usage, "cpu_seconds", lambda pids: next(seconds))
    monkeypatch.setattr(usage, "disk_bytes", lambda pids, direction: next(written))
    monkeypatch.setattr(usage, "network_bytes", unreadable)
    meter = telemetry.Meter(os.getpid(), [str(tmp_path)], shares_machine=True)
    with monkeypatch.context() as patch:
        patch.setattr(telemetry, "time", type("Time", (), {"monotonic": lambda: next(now)}))
        assert (meter.rates(), meter.rates()) == ({}, {"cpu": 1.5})


def test_large_tree_is_added_up_over_several_rounds(monkeypatch, tmp_path):
    monkeypatch.setattr(telemetry, "WALK_SECONDS", -1)
    lay_out(tmp_path, {"a": "x" * 5000, "b": "x" * 5000})
    os.link(tmp_path / "a", tmp_path / "link")
    meter = telemetry.Meter(os.getpid(), [str(tmp_path)], shares_machine=True)
    each = 512 * (tmp_path / "a").stat().st_blocks
    assert [meter.levels().get("disk_used") for _ in range(3)] == [None, None, 2 * each]


VERSION_2 = {
    **dict.fromkeys(("cgroup.controllers", "cgroup.type"), ""),
    "cgroup.procs": "1\n9\n",
    "cpu.stat": "usage_usec 2500000\nuser_usec 1\n",
    "memory.current": "900\n",
    "memory.stat": "anon 1\ninactive_file 200\n",
}
VERSION_1 = {
    **dict.fromkeys(("cpuacct/cgroup.procs", "memory/cgroup.procs"), "1\n"),
    "cpuacct/cpuacct.usage": "2500000000\n",
    "memory/memory.usage_in_bytes": "900\n",
    "memory/memory.stat": "inactive_file 1\ntotal_inactive_file 200\n",
}


@pytest.mark.parametrize("files", [VERSION_1, VERSION_2])
def test_cgroup_of_a_container(tmp_path, files):
    cgroup = usage.Cgroup(1, lay_out(tmp_path, files))
    assert (cgroup.cpu_seconds(), cgroup.memory_bytes()) == (2.5, 700)


@pytest.mark.parametrize(
    ("pid", "files"),
    [
        (2, VERSION_2),
        (1, {name: text for name, text in VERSION_2.items() if name != "cgroup.type"}),
        (1, {**VERSION_1, "memory/release_agent": ""}),
    ],
)
def test_cgroup_of_another_or_of_the_machine_is_not_read(tmp_path, pid, files):
    with pytest.raises(LookupError):
        usage.Cgroup(pid, lay_out(tmp_path, files)).memory_bytes()


def test_machines_network_counts_each_byte_once(tmp_path):
    rows = "".join(
        f"{name:>6}:{count}{' 0' * 15}\n" for name, count in (("lo", 1), ("eth0", 20), ("br0", 300))
    )
    root = lay_out(tmp_path, {"proc/net/dev": f"\n\n{rows}", "sys/class/net/eth0/device": ""})
    assert [usage.network_bytes(0, of_machine=each, root=root) for each in (True, False)] == [20, 320]


def test_long_run_is_measured_less_often():
    assert [telemetry.interval_after(hours * 3600) for hours in (0, 0.5, 1, 6, 99)] == [5, 5, 10, 60, 60]
