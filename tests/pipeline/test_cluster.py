"""A real Dask scheduler and real workers, which each test starts on loopback."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from glotlab.errors import InputError
from glotlab.pipeline.executors import RunConfig, executor, workers
from slurms import wait_for
from support import files_under

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


class Dask:
    def __init__(self, folder):
        self.folder, self.processes = folder, []
        self.scheduler = self.start("scheduler", "--port", "0", "--scheduler-file", folder / "scheduler.json")
        wait_for(lambda: (file := folder / "scheduler.json").exists() and file.read_text().endswith("}"))
        self.address = json.loads((folder / "scheduler.json").read_text())["address"]
        self.config = replace(RunConfig.local("auto"), cluster=self.address)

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


def test_a_lost_worker_changes_no_result(finished, clone, dask):
    clone.cut_after("train")
    from distributed import Client

    for folder in ".work", ".dvc/cache", "data/checkpoints/fi", "data/surprisal", "data/lolo":
        shutil.rmtree(clone.folder / folder)
    clone.set({"run.cluster": dask.address, "run.save_minutes": 0})
    clone.network_log.with_name("sitecustomize.py").unlink()  # The guard is for runs that are meant to be offline.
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
    from glotlab.pipeline.clusters import dask_workers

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
    monkeypatch.setattr("glotlab.pipeline.clusters.CONNECT_SECONDS", 0.3)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        config = replace(RunConfig.local("auto"), cluster=f"tcp://127.0.0.1:{deaf.getsockname()[1]}")
        with executor(config, "Test"):
            pass
        with pytest.raises(InputError, match="no Dask scheduler answers"), executor(config, "Test") as pool:
            pool.submit(int, "1")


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
    with pytest.raises(InputError, match="a worker was killed"), workers.workers(RunConfig.local(2), "Test") as pool:
        pool.submit(die_while_sending).result(timeout=200)


@pytest.mark.slow
def test_each_gpu_gets_a_worker(tmp_path):
    # Each task waits for the other's file, so they cannot share a worker.
    meet = "import os, pathlib, time; d = pathlib.Path({!r}); (d / os.environ['CUDA_VISIBLE_DEVICES']).touch()\n"
    meet += "while len(list(d.iterdir())) < 2: time.sleep(0.01)"
    with workers.workers(RunConfig.local("auto"), "Test", gpus=["3", "5"]) as pool:
        for task in [pool.submit(exec, meet.format(str(tmp_path)), {}) for _ in range(2)]:
            task.result(timeout=200)
    assert {file.name for file in tmp_path.iterdir()} == {"3", "5"}
    assert [RunConfig.local(count).count_with(["0"]) for count in ("auto", 4)] == [1, 4]
