"""Checkpoints under `data/` that the work store did not make, such as those that `dvc pull` fetched."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from glotlab.errors import InputError
from glotlab.learners.checkpoint import CONFIG, FORMAT, read_checkpoint, read_config
from glotlab.pipeline import paths
from glotlab.pipeline.work.store import UPGRADE, WorkStore, project_root


def adopt_checkpoints(*, upgrading: bool = False) -> None:
    """Put pulled checkpoints into the work store, before DVC deletes them to rerun their stage.

    One of an older format has an older key, under which it would not be found, so only the upgrade adopts it.
    """
    store = WorkStore(project_root())
    for key, folder in checkpoints_by_key():
        store.withdraw_if_altered(key)
        if store.manifest(key):
            continue
        try:
            config, files = read_checkpoint(folder)
        except InputError:  # A damaged checkpoint is named when it is scored.
            continue
        if (found := config["glotlab"]["format"]) < FORMAT:
            if not upgrading:
                raise InputError(f"the checkpoint {folder} is of an earlier release. {UPGRADE}")
            store.mark(found)
        store.put(key, files | {CONFIG: (folder / CONFIG).read_bytes()}, folder)


def checkpoints_by_key() -> Iterator[tuple[str, Path]]:
    """The checkpoints of the main repository, which a temporary experiment can use too."""
    for output in paths.TRAINING_STAGES.values():
        for folder in (project_root() / output).glob("*/*"):
            with suppress(InputError):
                if re.fullmatch("[0-9a-f]{64}", key := str(read_config(folder)["glotlab"].get("key"))):
                    yield key, folder
