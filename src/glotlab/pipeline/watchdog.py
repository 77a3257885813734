"""If DVC alone is killed, its stage would go on, and write old results over those of the next run."""

import os
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil

STAGE = "DVC_STAGE"  # which DVC sets for a stage's command, and does not have itself
SECONDS_BETWEEN_LOOKS = 0.5


@contextmanager
def ending_with_dvc() -> Iterator[None]:
    """A process of its own watches. A stage that forks may run no thread, and one that waits for a lock runs no
    signal handler.
    """
    if STAGE not in os.environ or not hasattr(os, "fork"):
        yield
        return
    stage, parents = psutil.Process(), _parents_up_to_dvc()
    if (watchdog := os.fork()) == 0:
        try:
            with suppress(psutil.NoSuchProcess):
                while all(process.ppid() == parent for process, parent in parents.items()):
                    time.sleep(SECONDS_BETWEEN_LOOKS)
            stage.kill()
        finally:
            os._exit(0)  # whatever happens, this copy must not go on to run the stage
    try:
        yield
    finally:
        with suppress(ProcessLookupError, ChildProcessError):
            os.kill(watchdog, signal.SIGKILL)
            os.waitpid(watchdog, 0)


def _parents_up_to_dvc() -> dict[psutil.Process, int]:
    """This process and those between it and DVC, with their parents' ids.

    DVC is not always the parent: bash gives way to the command that it runs, but Debian's sh stays and outlives DVC.
    """
    parents = {(process := psutil.Process()): process.ppid()}
    with suppress(psutil.Error):
        while (process := psutil.Process(parents[process])).environ().get(STAGE) == os.environ[STAGE]:
            parents[process] = process.ppid()
    return parents
