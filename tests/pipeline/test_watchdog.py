"""A stage ends with the process that started it. test_faults.py does this with the real DVC."""

import os
import shlex
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import pytest

# Waiting for a lock is what a stage does while its workers train.
STAGE = """
import os, sys, threading
from glotlab.pipeline.stage import running

with running("train", "en"):
    print(os.getpid(), flush=True)
    if sys.argv[1] == "lock":
        threading.Event().wait()
    print("finished", sys.stdin.readline(), end="")
"""
# Shells differ in whether they give way to their last command, and a user's stage may have wrappers of its own.
SHELLS = {"gives way": "exec {}", "stays": "{}; exit", "nested": "sh -c '\"$@\"; exit' sh {}; exit"}
DVC = "import os, subprocess, sys; subprocess.run(sys.argv[1], shell=True, env=os.environ | {'DVC_STAGE': 'train@en'})"


@contextmanager
def started(folder, shell, waits_for, *before_dvc):
    command = SHELLS[shell].format(shlex.join([sys.executable, "-c", STAGE, waits_for]))
    (folder / "dvc.yaml").write_text("stages: {}")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    options = {"env": os.environ | {"DVC_ROOT": str(folder)}, "cwd": folder, "start_new_session": True, "text": True}
    with subprocess.Popen([*before_dvc, sys.executable, "-c", DVC, command], **pipes, **options) as first:
        try:
            yield first, int(first.stdout.readline())
        finally:
            with suppress(ProcessLookupError):
                os.killpg(first.pid, signal.SIGKILL)


@pytest.mark.parametrize("shell", SHELLS)
def test_a_waiting_stage_ends_with_dvc(tmp_path, shell):
    with started(tmp_path, shell, "lock") as (dvc, _):
        dvc.kill()
        assert "Traceback" not in dvc.communicate(timeout=60)[0]  # the pipe is open while any of them lives


@pytest.mark.parametrize("shell", SHELLS)
def test_nothing_outlives_a_killed_stage(tmp_path, shell):
    with started(tmp_path, shell, "lock") as (dvc, stage):
        os.kill(stage, signal.SIGKILL)
        assert "Traceback" not in dvc.communicate(timeout=60)[0]


@pytest.mark.slow
@pytest.mark.parametrize("shell", SHELLS)
def test_a_stage_goes_on_when_the_shell_above_dvc_ends(tmp_path, shell):
    """As after `nohup dvc repro &` and logging out."""
    with started(tmp_path, shell, "input", "sh", "-c", '"$@"; exit', "sh") as (login, _):
        login.kill()
        login.wait()
        time.sleep(1.5)  # The watchdog checks three times meanwhile.
        assert login.communicate("the work\n", timeout=60)[0] == "finished the work\n"
