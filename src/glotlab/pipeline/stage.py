"""What surrounds every stage: format versions, the journal, and not outliving DVC."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from glotlab.pipeline.files import read_json, refuse_newer, write_json
from glotlab.pipeline.integrity import verify_inputs
from glotlab.pipeline.watchdog import ending_with_dvc
from glotlab.pipeline.work.journal import journaled
from glotlab.pipeline.work.store import WorkStore, project_root

FORMAT = 1  # of the tables and JSON files under data/, metrics/ and plots/
STAMP = Path("data/code/format.json")  # an output of `check`, so that it is pushed, pulled and checked out with them


def stamp_outputs() -> None:
    write_json(STAMP, {"format": FORMAT})


@contextmanager
def running(name: str, *arguments: str) -> Iterator[None]:
    with ending_with_dvc():
        store = WorkStore(project_root())
        if STAMP.exists():
            refuse_newer(STAMP, read_json(STAMP)["format"], FORMAT)
        verify_inputs()
        # `check` stores the checkpoints of the run before, which is no reason to keep them.
        with nullcontext() if name == "check" else journaled(store.journals, " ".join([name, *arguments])):
            yield
