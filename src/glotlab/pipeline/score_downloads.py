"""Download the published transfer scores of a downstream task into the user's cache, on first use."""

from pathlib import Path

import pandas as pd
from platformdirs import user_cache_path

from glotlab.errors import InputError
from glotlab.pipeline.databases import HOST
from glotlab.pipeline.downloads import MIRROR, DownloadError, Remote, fetch_to
from glotlab.ranking.tasks import PublishedTable, Task
from glotlab.ranking.training_scores import published_scores


def fetch_scores(task: Task) -> pd.DataFrame:
    """The `published_scores` of all the task's tables. The files are checked on every call."""
    try:
        paths = {table: fetch_to(_remote(table), _cached(table)) for table in task.tables}
    except DownloadError as error:
        lacking = [table for table in task.tables if not _remote(table).is_at(_cached(table))]
        steps = ", and ".join(f"{_remote(table).url} as {_cached(table)}" for table in lacking)
        raise InputError(
            f"the task's published scores could not be fetched: {error}. Without a network, save {steps}. "
            f"Or set {MIRROR} to a folder or an address that has {', '.join(table.name for table in lacking)}"
        ) from error
    scores = [published_scores(table, pd.read_csv(path, na_filter=False)) for table, path in paths.items()]
    return pd.concat(scores, ignore_index=True)


def _remote(table: PublishedTable) -> Remote:
    url = f"{HOST}/{table.publication.repository}/{table.publication.commit}/{table.path}"
    return Remote(url, table.size, table.sha256, name=table.name)


def _cached(table: PublishedTable) -> Path:
    return user_cache_path("glotlab") / table.name
