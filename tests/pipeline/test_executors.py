"""Local worker processes, and their progress."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from multiprocessing.connection import Connection

import psutil
import pytest

from glotlab.errors import InputError
from glotlab.pipeline.executors import RunConfig, executor, workers
from glotlab.pipeline.progress import ProgressBar
from slurms import wait_for

# A stage whose two workers print their process ids and then sleep, with more tasks waiting.
BUSY_STAGE = """
import os, signal, time
from glotlab.errors import exit_on_bad_input
from glotlab.pipeline.executors import RunConfig, workers

def work(_):
    os.write(1, b"%d\\n" % os.getpid())
    time.sleep(600)

signal.signal(signal.SIGINT, signal.default_int_handler)
with exit_on_bad_input(), workers(RunConfig.local(2), "Test", fork=True) as pool:
    list(pool.map(work, range(5)))
"""


def test_progress_estimates_the_time_left(monkeypatch, capsys):
    now = [0]
    monkeypatch.setattr("rich.console.monotonic", lambda: now[0])
    with ProgressBar("Training [en]") as bar:
        for _ in range(4):
            bar.add()
        now[0] = 300
        bar.advance()
        bar.advance()
    assert capsys.readouterr().err == "Training [en]: 1 of 4, 0:15:00 left\n"


@pytest.mark.parametrize("fork", [True, False], ids=["fork", "spawn"])
def test_a_failure_keeps_its_traceback_and_stops_the_other_workers(fork):
    def fail_beside_long_work():
        with workers(RunConfig.local(2), "Test", fork=fork) as pool:
            tasks.append(pool.submit(time.sleep, 600))
            pool.submit(exec, "def deep(): int('x')\ndeep()", {}).result()

    tasks = []
    with pytest.raises(ValueError, match="invalid literal") as failure:
        fail_beside_long_work()
    assert "in deep" in str(failure.value.__cause__)
    assert tasks[0].exception() is not None


def pid_once_three_run(folder):
    (folder / str(os.getpid())).touch()
    wait_for(lambda: len(list(folder.iterdir())) == 3)
    time.sleep(0.02)
    return os.getpid()


def test_an_odd_task_shares_the_cores_with_the_first_and_then_its_worker_stops(monkeypatch, tmp_path):
    monkeypatch.setattr("glotlab.pipeline.executors.cpu_count", lambda: 2)
    with executor(RunConfig.local("auto"), "Test", tasks=9) as pool:
        pids = list(pool.map(pid_once_three_run, [tmp_path] * 9))
    assert (len(set(pids[:3])), len(set(pids[3:]))) == (3, 2)
    for asked, tasks in ("auto", 8), (2, 9):
        with executor(RunConfig.local(asked), "Test", tasks=tasks) as pool:
            assert pool.executor.size == 2


def test_workers_outlast_a_failed_task_and_exit_at_the_end():
    with workers(RunConfig.local(2), "Test", fork=True) as pool:
        for task in pool.submit(int, "x"), pool.submit(lambda: 0), pool.submit(memoryview, b"cannot be pickled"):
            assert task.exception() is not None
        assert list(pool.map(bytes, [3, 10**7, 0])) == [bytes(3), bytes(10**7), b""]
        worker = pool.submit(os.getpid).result()
    assert not psutil.pid_exists(worker)


def die_while_sending():
    """Leave half a message in the pipe, as a worker does that runs out of memory just then."""

    def send_half(pipe, message):
        os.write(pipe.fileno(), (10**6).to_bytes(4) + b"half")
        os._exit(1)

    Connection.send_bytes = send_half


@pytest.mark.parametrize("death", [(os._exit, 1), (die_while_sending,)], ids=["at work", "while sending"])
def test_a_killed_worker_gets_a_message_and_ends_the_other_tasks(death):
    def stage():
        with workers(RunConfig.local(2), "Test", fork=True) as pool:
            long_task = pool.submit(time.sleep, 600)
            pool.submit(*death)
            long_task.result(timeout=200)

    with pytest.raises(InputError, match=r"a worker was killed.* lower run\.workers"):
        stage()


@pytest.mark.slow
@pytest.mark.parametrize(("how", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)], ids=["Ctrl-C", "kill"])
def test_the_workers_end_with_their_stage(how, status):
    def has_ended(process):
        with suppress(psutil.NoSuchProcess):
            return process.status() == psutil.STATUS_ZOMBIE
        return True

    with subprocess.Popen([sys.executable, "-c", BUSY_STAGE], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as stage:
        busy = [psutil.Process(int(stage.stdout.readline())) for _ in range(2)]
        stage.send_signal(how)
        assert stage.wait(timeout=60) == status
        wait_for(lambda: all(map(has_ended, busy)), seconds=60)
        assert stage.stderr.read() == b""


@pytest.mark.slow
def test_each_gpu_gets_a_worker(tmp_path):
    # Each task waits for the other's file, so they cannot share a worker.
    meet = "import os, pathlib, time; d = pathlib.Path({!r}); (d / os.environ['CUDA_VISIBLE_DEVICES']).touch()\n"
    meet += "while len(list(d.iterdir())) < 2: time.sleep(0.01)"
    with workers(RunConfig.local("auto"), "Test", gpus=["3", "5"]) as pool:
        for task in [pool.submit(exec, meet.format(str(tmp_path)), {}) for _ in range(2)]:
            task.result(timeout=200)
    assert {file.name for file in tmp_path.iterdir()} == {"3", "5"}
    assert [RunConfig.local(count).count_with(["0"]) for count in ("auto", 4)] == [1, 4]
