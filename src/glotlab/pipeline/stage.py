"""What surrounds every stage: it ends with DVC, its inputs are verified, and it loses no pulled checkpoint."""

import os
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil

from glotlab.pipeline import paths
from glotlab.pipeline.files import read_json, refuse_newer, write, write_json
from glotlab.pipeline.integrity import restored, verify_inputs
from glotlab.pipeline.journal import journaled
from glotlab.pipeline.store import WorkStore, project_root

FORMAT = 1  # The version of the tables and JSON files under data/, metrics/ and plots/.
DVC_STAGE = "DVC_STAGE"  # DVC sets this variable for a stage's command, and does not have it itself.
WATCHDOG_SECONDS = 0.5


@contextmanager
def running(name: str, *arguments: str) -> Iterator[None]:
    """Run a stage inside this. One that is started by hand has no lock to answer to, and no DVC to end with."""
    address = os.environ.get(DVC_STAGE, "").rpartition(":")[2]
    with _ending_with_dvc():
        (store := WorkStore(project_root())).require_current()
        if paths.FORMAT_STAMP.exists():
            refuse_newer(paths.FORMAT_STAMP, read_json(paths.FORMAT_STAMP)["format"], FORMAT)
        if name == "check":  # It reads no output, and the checkpoints that it stores are no reason to keep them.
            yield
            return
        if address:
            verify_inputs(address, arguments)
        if address and name in paths.TRAINING_STAGES and not _checkpoints_are_secured(store):
            with restored(paths.TRAINING_STAGES[name].joinpath(*arguments)):
                _adopt_checkpoints()
        with journaled(store.journals, " ".join([name, *arguments])):
            yield


def stamp_outputs() -> None:
    """The stamp is an output of `check`, so that it is pushed, pulled and checked out with the tables."""
    write_json(paths.FORMAT_STAMP, {"format": FORMAT})


def secure_checkpoints() -> None:
    """Put pulled checkpoints into the work store, before DVC deletes them to rerun `train`.

    `check` calls this. But `train` can also rerun without `check`: after a change to a corpus file, with a damaged
    checkpoint, or when it is forced to. It then takes its earlier checkpoints from DVC's cache, which is slower.
    """
    _adopt_checkpoints()
    write(WorkStore(project_root()).secured, _this_dvc_run())


def _checkpoints_are_secured(store: WorkStore) -> bool:
    return store.secured.exists() and store.secured.read_bytes() == _this_dvc_run().encode()


def _adopt_checkpoints() -> None:
    from glotlab.pipeline.models import adopt_checkpoints  # Most stages are spared its imports.

    adopt_checkpoints()


def _this_dvc_run() -> str:
    """The id and starting time of the DVC process above this stage."""
    with suppress(psutil.Error):
        dvc = psutil.Process(list(_parents_up_to_dvc().values())[-1])
        return f"{dvc.pid} {dvc.create_time()}"
    return str(time.time())


@contextmanager
def _ending_with_dvc() -> Iterator[None]:
    """If DVC alone is killed, its stage would go on, and write old results over those of the next run.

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

    DVC is not always the parent: bash gives way to the command that it runs, but Debian's sh stays and outlives DVC.
    """
    process = psutil.Process()
    parents = {process: process.ppid()}
    with suppress(psutil.Error, KeyError):
        while (process := psutil.Process(parents[process])).environ().get(DVC_STAGE) == os.environ[DVC_STAGE]:
            parents[process] = process.ppid()
    return parents
