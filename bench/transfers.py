"""Large files to and from S3: speed beside plain boto3 on the same server, and peak memory.

Runyard's times are whole: an upload includes hashing and the server's verification, and the CLI's its start.
Usage: python -m bench.transfers [MEGABYTES ...]
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import psutil

from bench.startup import seconds
from tests.support.s3 import S3Server
from tests.support.server import BIN, Server, eventually, processes_of

MB = 10**6
# The first attempt leaves a checkpoint and fails. The second has it restored.
JOB = """
cd $RUNYARD_OUTPUT_DIR
test -e checkpoint && exec sleep 600
sleep 2; head -c {size} /dev/urandom > checkpoint; date +%s.%N; exit 1
"""
Figures = tuple[float, float]  # seconds, and peak resident MB


def peak_mb(pid: int) -> float:
    """Zero once the process has ended."""
    with suppress(OSError, IndexError):
        return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / MB
    return 0


def peak_until_exit(pid: int) -> float:
    peak = 0.0
    while now := peak_mb(pid):
        peak = now
        time.sleep(0.02)
    return peak


def cli(server: Server, *arguments: str | Path) -> tuple[Figures, dict]:
    access = {"RUNYARD_URL": server.url, "RUNYARD_TOKEN": server.token, "RUNYARD_PROJECT": server.project}
    with tempfile.TemporaryFile() as output:
        began = time.perf_counter()
        command = [BIN / "runyard", *arguments, "--json"]
        process = subprocess.Popen(command, env=os.environ | access, stdout=output, stderr=subprocess.PIPE)
        peak = peak_until_exit(process.pid)
        elapsed = time.perf_counter() - began
        errors = process.communicate()[1]
        assert process.returncode == 0, errors
        output.seek(0)
        return (elapsed, peak), json.load(output)


def job_and_agent(run: str) -> tuple[psutil.Process, psutil.Process]:
    job = eventually(lambda: [each for each in processes_of(run) if each.name() == "sleep"], timeout=600)[0]
    return job, next(each for each in job.parents() if each.cmdline()[-1].endswith("agent.pyz"))


def through_the_agent(server: Server, size: int) -> tuple[str, Figures, Figures]:
    run = server.launch(JOB.format(size=size), max_restarts=1)
    peak = peak_until_exit(job_and_agent(run)[1].pid)
    upload = time.time() - float(server.log(run, attempt=1)[-1]), peak
    job, agent = job_and_agent(run)
    restore = job.create_time() - agent.create_time(), peak_mb(agent.pid)
    server.stop_everything()
    return run, upload, restore


def launch_with(server: Server, folder: Path) -> Figures:
    """Behind a run that holds every CPU, so that no replica fetches the code meanwhile."""
    cpus = len(os.sched_getaffinity(0))
    server.wait(server.launch("sleep 600", resources={"cpus": cpus}), "running")
    (folder / "job.yaml").write_text(f"command: sleep 1\nresources: {{cpus: {cpus}}}\n")
    figures, run = cli(server, "launch", folder / "job.yaml", "--yes")
    server.stop(run["id"])
    server.stop_everything()
    return figures


def measure(folder: Path, size: int) -> None:
    (code := folder / "code").mkdir()
    with (code / "data").open("wb") as file:
        file.writelines(os.urandom(MB) for _ in range(size // MB))
    with S3Server(folder / "s3") as s3:
        env, client = s3.new_bucket(), s3.client()
        bucket = urlsplit(env["RUNYARD_STORAGE_URL"]).netloc
        with Server(folder / "home", cache=folder / "cache", env=env).start() as server:
            server.succeed("true")
            idle = peak_mb(server.process.pid)
            plain_up = seconds(lambda: client.upload_file(code / "data", bucket, "plain"))
            cli_up = launch_with(server, code)
            run, agent_up, agent_down = through_the_agent(server, size)
            plain_down = seconds(lambda: client.download_file(bucket, "plain", folder / "plain"))
            cli_down = cli(server, "download", run, folder / "got")[0]
            assert (folder / "got/output/checkpoint").stat().st_size == size
            busy = peak_mb(server.process.pid)
    print(
        f"{size // MB} MB: boto3 {size / MB / plain_up:.0f} MB/s up, {size / MB / plain_down:.0f} MB/s down"
    )
    for label, (elapsed, peak), plain in (
        ("CLI upload", cli_up, plain_up),
        ("CLI download", cli_down, plain_down),
        ("agent upload", agent_up, plain_up),
        ("agent restore", agent_down, plain_down),
    ):
        print(
            f"  {label:14}{size / MB / elapsed:5.0f} MB/s  {plain / elapsed:.2f} of boto3  peak {peak:.0f} MB"
        )
    print(f"  server's peak {busy:.0f} MB, and {idle:.0f} MB before", flush=True)


def main() -> None:
    for megabytes in map(int, sys.argv[1:] or (100, 1000)):
        with tempfile.TemporaryDirectory() as folder:
            measure(Path(folder), megabytes * MB)


if __name__ == "__main__":
    main()
