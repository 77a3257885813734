"""What is done around every stage: the checks before it, and the watchdog that ends it if DVC is killed."""

import os
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil

from glotlab.pipeline import paths
from glotlab.pipeline.files import read_json, refuse_newer, write_json
from glotlab.pipeline.integrity import verify_inputs
from glotlab.pipeline.store import WorkStore, project_root

FORMAT = 1  # The version of the tables and JSON files under data/, metrics/ and plots/.
DVC_STAGE = "DVC_STAGE"  # DVC sets this variable for a stage's command, and does not have it itself.
WATCHDOG_SECONDS = 0.5


@contextmanager
def running(name: str, *arguments: str) -> Iterator[None]:
    """Run a stage inside this. A stage that is run by hand skips the `dvc.lock` check and the watchdog."""
    with _ending_with_dvc():
        (store := WorkStore(project_root())).require_current()
        if paths.FORMAT_STAMP.exists():
            refuse_newer(paths.FORMAT_STAMP, read_json(paths.FORMAT_STAMP)["format"], FORMAT)
        if name == "check":  # It has no inputs to verify, and uses no unit.
            yield
            return
        if address := os.environ.get(DVC_STAGE, "").rpartition(":")[2]:
            verify_inputs(address, arguments)
        with store.recording(" ".join([name, *arguments])):
            yield


def stamp_outputs() -> None:
    """Write the tables' format version. It is an output of `check`, so it is pushed and pulled with the tables."""
    write_json(paths.FORMAT_STAMP, {"format": FORMAT})


@contextmanager
def _ending_with_dvc() -> Iterator[None]:
    """Kill this stage if DVC dies. It would otherwise go on, and write old results over those of the next run.

    The watchdog is a process of its own, because a stage that forks may run no thread, and one that waits for a lock
    runs no signal handler.
    """
    if DVC_STAGE not in os.environ or not hasattr(os, "fork"):
        yield
        return
    stage, parents = psutil.Process(), _parents_up_to_dvc()
    if (watchdog := os.fork()) == 0:
        try:
            with suppress(psutil.NoSuchProcess):
                while all(process.ppid() == parent for process, parent in parents.items()):
                    time.sleep(WATCHDOG_SECONDS)
            stage.kill()
        finally:
            os._exit(0)  # Whatever happens, this copy must not go on to run the stage.
    try:
        yield
    finally:
        with suppress(ProcessLookupError, ChildProcessError):
            os.kill(watchdog, signal.SIGKILL)
            os.waitpid(watchdog, 0)


def _parents_up_to_dvc() -> dict[psutil.Process, int]:
    """This process and those between it and DVC, each with its parent's id.

    DVC is not always the parent: bash replaces itself with the command, but Debian's sh stays, and outlives DVC.
    """
    process = psutil.Process()
    parents = {process: process.ppid()}
    with suppress(psutil.Error, KeyError):
        while (process := psutil.Process(parents[process])).environ().get(DVC_STAGE) == os.environ[DVC_STAGE]:
            parents[process] = process.ppid()
    return parents
