"""Checkpoints under `data/` that the work store did not make, such as those that `dvc pull` fetched."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from glotlab.errors import InputError
from glotlab.learners.checkpoint import CONFIG, read_checkpoint, read_config
from glotlab.pipeline import paths
from glotlab.pipeline.work.store import WorkStore, project_root


def adopt_checkpoints() -> None:
    """Put pulled checkpoints into the work store, before DVC deletes them to rerun their stage."""
    store = WorkStore(project_root())
    for key, folder in checkpoints_by_key():
        store.withdraw_if_altered(key)
        if not store.manifest(key):
            with suppress(InputError):  # A damaged checkpoint is named when it is scored.
                store.put(key, read_checkpoint(folder)[1] | {CONFIG: (folder / CONFIG).read_bytes()}, folder)


def checkpoints_by_key() -> Iterator[tuple[str, Path]]:
    """The checkpoints of the main repository, which a temporary experiment can use too."""
    for folder in (project_root() / paths.CHECKPOINTS).glob("*/*"):
        with suppress(InputError):
            if re.fullmatch("[0-9a-f]{64}", key := str(read_config(folder)["glotlab"].get("key"))):
                yield key, folder
