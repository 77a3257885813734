"""The downloaded corpora under data/, which are links into the work store.

DVC ignores the archives, and tracks only the list of their hashes. So they take their disk once and never go to a
remote, and a clone that pulls the finished splits needs none until it splits a language again.
"""

from collections.abc import Iterable
from pathlib import Path

from glotlab.pipeline import paths
from glotlab.pipeline.files import link, sha256
from glotlab.pipeline.params import section


def link_archives(languages: Iterable[str]) -> dict[str, str]:
    """If `corpus.path` asks for the download, put these languages' archives in place, and return their hashes."""
    if Path(section("corpus.path", str)) != paths.EUROPARL:
        return {}
    # These imports would add a third to the time of a corpus stage that downloads nothing.
    from glotlab.pipeline.fetch.download import DownloadConfig, fetch, wanted_files
    from glotlab.pipeline.work.store import WorkStore, project_root

    own = section("corpus.files", dict[str, str])
    remotes = wanted_files(section("download", DownloadConfig), [name for name in languages if name not in own])
    for language, remote in remotes.items():
        archive = paths.EUROPARL / f"{language}.zip"
        if not archive.exists() or sha256(archive) != remote.digest:
            link(fetch(remote, WorkStore(project_root()).downloads), archive)
    return {f"{language}.zip": remote.digest for language, remote in remotes.items()}
