"""Stop if an edit has changed what a learner computes, since the work store would hand out its old models.

No source code is part of a model's key. Instead, the first run after any edit repeats a tiny fixed run, and compares it
with the result that the learner's version states.
"""

import inspect
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from glotlab.errors import InputError
from glotlab.learners.protocol import Learner
from glotlab.learners.registry import LEARNERS
from glotlab.order import reference
from glotlab.pipeline.executors import RunConfig, workers
from glotlab.pipeline.files import write
from glotlab.pipeline.work.code import imported_files
from glotlab.pipeline.work.store import WorkStore, work_key


def check_versions(names: Iterable[str], store: WorkStore) -> None:
    """Check these learners. The store remembers the code that last passed, which is then not run again."""
    for name in names:
        learner, passed = LEARNERS[name], store.home / "verified" / name
        files = imported_files(Path(inspect.getfile(learner))) | imported_files(Path(reference.__file__))
        code = work_key(sources=sorted(file.read_text("utf-8") for file in files))
        if passed.exists() and passed.read_text("ascii", "replace") == code:
            continue
        # A worker runs it, so that this process never imports torch and can still fork.
        with workers(RunConfig.local(1), f"Checking the {name}", fork=True) as pool:
            found = pool.submit(reference.reference_run, learner).result()
        if not reference.agrees(found, learner.version.reference):
            raise InputError(_what_to_do(name, learner, found))
        write(passed, code)


def _what_to_do(name: str, learner: type[Learner[Any]], found: tuple[float, ...]) -> str:
    number, stored = learner.version
    place = f"the `version` of {learner.__name__} in {os.path.relpath(inspect.getfile(learner))}"
    if not stored:
        return f"the learner {name} has no reference result yet. Set {place} to\n  Version({number}, {found})"
    return (
        f"the code of the {name} has changed its results: a tiny fixed run no longer gives what version {number} gave, "
        "so the models that are stored are not what this code would train. Either undo the edit, or accept it by "
        f"setting {place} to the value below. Its models are then trained again, and the old ones stay in the work "
        f"store.\n  Version({number + 1}, {found})"
    )
