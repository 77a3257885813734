"""What surrounds every stage: format versions, the journal, and not outliving DVC."""

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from glotlab.run.files import read_json, refuse_newer, write_json
from glotlab.run.integrity import verify_inputs
from glotlab.run.work.journal import journaled
from glotlab.run.work.store import WorkStore, project_root

FORMAT = 1  # of the tables and JSON files under data/, metrics/ and plots/
STAMP = Path("data/code/format.json")  # an output of `check`, so that it is pushed, pulled and checked out with them


def stamp_outputs() -> None:
    write_json(STAMP, {"format": FORMAT})


@contextmanager
def running(name: str, *arguments: str) -> Iterator[None]:
    store = WorkStore(project_root())
    if STAMP.exists():
        refuse_newer(STAMP, read_json(STAMP)["format"], FORMAT)
    verify_inputs()
    # `check` stores the checkpoints of the run before, which is no reason to keep them.
    journal = nullcontext() if name == "check" else journaled(store.journals, " ".join([name, *arguments]))
    with _ending_with_dvc(), journal:
        yield


@contextmanager
def _ending_with_dvc() -> Iterator[None]:
    """If DVC alone is killed, its stage would go on, and write old results over those of the next run.

    This takes a timer and not a thread, because some stages fork.
    """
    if "DVC_ROOT" not in os.environ or not hasattr(signal, "setitimer"):
        yield
        return

    def look(*_: object) -> None:
        if os.getppid() != parent:
            os._exit(1)

    parent = os.getppid()
    signal.signal(signal.SIGALRM, look)
    signal.siginterrupt(signal.SIGALRM, False)
    signal.setitimer(signal.ITIMER_REAL, 0.5, 0.5)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
