"""A real Dask scheduler and real workers, which each test starts on loopback."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from glotlab.errors import InputError
from glotlab.pipeline.compute import workers
from glotlab.pipeline.compute.config import RunConfig, SlurmConfig
from glotlab.pipeline.compute.workers import executor
from support import files_under

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]

# Runs each job on this machine at once, and keeps its script under its process id.
SBATCH = """#!{python}
import pathlib, subprocess, sys

script = sys.stdin.read() if "--test-only" in sys.argv else pathlib.Path(sys.argv[-1]).read_text()
if "--partition=nowhere" in script:
    sys.exit("sbatch: error: invalid partition specified: nowhere")
if "--test-only" not in sys.argv:
    quiet = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.DEVNULL)
    script = "exit 1" if "--doomed" in script else script
    job = subprocess.Popen(["bash", "-c", script], start_new_session=True, **quiet)
    pathlib.Path(__file__).with_name(f"{{job.pid}}.job").write_text(script)
    print("Submitted batch job", job.pid)
"""
SQUEUE = """#!/usr/bin/env bash
for job in "$(dirname "$0")"/*.job; do
  id=$(basename "$job" .job)
  case $(ps -o stat= "$id") in ""|Z*) ;; *) echo "$id" ;; esac
done
"""
SCANCEL = '#!/usr/bin/env bash\nkill -KILL -- "-$1" 2>/dev/null\ntrue\n'


def wait_for(condition):
    deadline = time.monotonic() + 300
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return found


class Dask:
    def __init__(self, folder):
        self.folder, self.processes = folder, []
        self.scheduler = self.start("scheduler", "--port", "0", "--scheduler-file", folder / "scheduler.json")
        wait_for(lambda: (file := folder / "scheduler.json").exists() and file.read_text().endswith("}"))
        self.address = json.loads((folder / "scheduler.json").read_text())["address"]
        self.config = RunConfig("auto", cluster=self.address)

    def start(self, *arguments):
        command = [Path(sys.executable).with_name("dask"), *arguments, *LOOPBACK]
        self.processes.append(subprocess.Popen(command, cwd=self.folder, stderr=subprocess.DEVNULL))
        return self.processes[-1]

    def worker(self):
        return self.start("worker", self.address, "--nthreads", "1", "--no-nanny")


@pytest.fixture
def dask(tmp_path_factory):
    yield (cluster := Dask(tmp_path_factory.mktemp("dask")))
    for process in cluster.processes:
        process.kill()
        process.wait()


@pytest.fixture
def slurm(tmp_path, monkeypatch):
    (folder := tmp_path / "bin").mkdir()
    for name, script in {"sbatch": SBATCH.format(python=sys.executable), "squeue": SQUEUE, "scancel": SCANCEL}.items():
        (folder / name).write_text(script)
        (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setattr("glotlab.pipeline.compute.slurm.POLL_SECONDS", 0.2)
    monkeypatch.setenv("DVC_ROOT", str(tmp_path / "étude 1"))
    yield folder
    for job in folder.glob("*.job"):
        with suppress(ProcessLookupError):
            os.killpg(int(job.stem), signal.SIGKILL)


def on_slurm(**options):
    return RunConfig("auto", cluster="slurm", slurm=SlurmConfig(interface=socket.if_indextoname(1), **options))


def test_a_lost_worker_changes_no_result(finished, clone, dask):
    clone.cut_after("train")
    from distributed import Client

    for folder in ".work", ".dvc/cache", "data/checkpoints/fi", "data/surprisal", "data/lolo":
        shutil.rmtree(clone.folder / folder)
    clone.set({"run.cluster": dask.address, "run.save_minutes": 0})
    del clone.env["PYTHONPATH"]  # the guard is for runs that are meant to be offline
    started = {process.pid: process for process in (dask.worker(), dask.worker())}
    with Client(dask.address) as client:
        client.wait_for_workers(2)
        pids = client.run(os.getpid)
        stage = clone.start("dvc", "repro", "--single-item", "train@fi")
        victim = min(pids)  # its first task imports torch, which leaves seconds to catch it at work
        wait_for(lambda: client.processing()[victim] or stage.poll() is not None)
        started[pids[victim]].kill()
        output = stage.communicate()[0]
        assert (stage.returncode, "Traceback" in output) == (0, False), output
        assert "fi: 4 trained, 0 reused" in output
        clone.stage("surprisal", "fi")
        clone.stage("lolo")
        (survivor,) = client.run(lambda dask_worker: dask_worker.state.executed_count).values()
    assert survivor > 10  # so the transfer replicates went there too
    for output in "data/checkpoints/fi", "data/lolo":
        assert files_under(clone.folder / output) == files_under(finished.folder / output)
    surprisals = [(run.folder / "data/surprisal/fi.csv").read_text() for run in (clone, finished)]
    assert surprisals[0] == surprisals[1]


@pytest.mark.slow
def test_dask_takes_large_arguments_once_and_names_each_failure(dask, monkeypatch):
    from glotlab.pipeline.compute import dask_workers

    dask.worker()
    large = np.arange(10**6)
    with executor(dask.config, "Test") as pool:
        assert [pool.submit(np.take, large, i).result() for i in (5, 7)] == [5, 7]
        assert len(pool.executor.large) == 1
        with pytest.raises(ValueError, match="invalid literal"):
            pool.submit(int, "x").result()

        other = dask_workers._installation() | {"glotlab": "edited"}
        with monkeypatch.context() as patch:
            patch.setattr(dask_workers, "_installation", lambda: other)
            with pytest.raises(InputError, match="has another version of glotlab"):
                pool.submit(int, "1").result()

        waiting = pool.submit(time.sleep, 600)
        dask.scheduler.kill()
        with pytest.raises(InputError, match="scheduler was lost"):
            waiting.result()


@pytest.mark.slow
def test_a_scheduler_is_needed_only_for_work_and_named_if_absent(monkeypatch):
    monkeypatch.setattr("glotlab.pipeline.compute.dask_workers.CONNECT_SECONDS", 0.3)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        config = RunConfig("auto", cluster=f"tcp://127.0.0.1:{deaf.getsockname()[1]}")
        with executor(config, "Test"):
            pass
        with pytest.raises(InputError, match="no Dask scheduler answers"), executor(config, "Test") as pool:
            pool.submit(int, "1")


@pytest.mark.slow
def test_a_slurm_job_that_ends_is_replaced_and_none_is_left(slurm):
    config = on_slurm(jobs=1, memory="3GB", directives=("--gpus=1",))
    with executor(config, "Test") as pool:
        first = pool.submit(os.getpid).result(timeout=200)
        (job,) = slurm.glob("*.job")
        assert {"--gpus=1", "--mem=3G", "-t 12:00:00"} < set(re.findall("#SBATCH (.*)", job.read_text()))
        os.killpg(int(job.stem), signal.SIGKILL)
        wait_for(lambda: len(list(slurm.glob("*.job"))) == 2)
        second = pool.submit(os.getpid).result(timeout=200)
    assert second != first
    wait_for(lambda: subprocess.run(["ps", "-o", "stat=", str(second)], capture_output=True).stdout[:1] in b"Z")


@pytest.mark.slow
def test_what_slurm_refuses_is_named(slurm, monkeypatch):
    def refusal(config):
        with pytest.raises(InputError) as error, executor(config, "Test") as pool:
            pool.submit(int, "1").result(timeout=200)
        return str(error.value)

    config = on_slurm(directives=("--partition=nowhere",))
    assert "invalid partition specified: nowhere" in refusal(config)
    assert "'ib9' is not a valid network interface" in refusal(replace(config, slurm=SlurmConfig(interface="ib9")))
    assert "jobs ended before they reached this machine" in refusal(on_slurm(jobs=1, directives=("--doomed",)))
    monkeypatch.setenv("PATH", "")
    assert "there is no sbatch" in refusal(config)


def die_while_sending():
    """Leave half a message in the pool's pipe, as a worker does that runs out of memory just then."""
    frame = sys._getframe()
    while "result_queue" not in frame.f_locals:
        frame = frame.f_back
    os.write(frame.f_locals["result_queue"]._writer.fileno(), (10**6).to_bytes(4) + b"half")
    time.sleep(0.2)
    os._exit(1)


@pytest.mark.slow
def test_a_local_worker_that_dies_while_sending_its_result_is_noticed():
    with pytest.raises(InputError, match="a worker was killed"), workers.workers(RunConfig(2), "Test") as pool:
        pool.submit(die_while_sending).result(timeout=200)


@pytest.mark.slow
def test_each_gpu_gets_a_worker(tmp_path):
    # Each task waits for the other's file, so they cannot share a worker.
    meet = "import os, pathlib, time; d = pathlib.Path({!r}); (d / os.environ['CUDA_VISIBLE_DEVICES']).touch()\n"
    meet += "while len(list(d.iterdir())) < 2: time.sleep(0.01)"
    with workers.workers(RunConfig("auto"), "Test", gpus=["3", "5"]) as pool:
        for task in [pool.submit(exec, meet.format(str(tmp_path)), {}) for _ in range(2)]:
            task.result(timeout=200)
    assert {file.name for file in tmp_path.iterdir()} == {"3", "5"}
    assert [RunConfig(count).count_with(["0"]) for count in ("auto", 4)] == [1, 4]
