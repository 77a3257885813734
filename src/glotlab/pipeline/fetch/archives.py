"""The downloaded corpora under data/sources, which are links into the work store.

DVC ignores the texts, and tracks only the list of their hashes. So they take their disk once and never go to a remote,
and a clone that pulls the finished splits needs none until it splits a language again. Users may keep files of their
own in the same folders, so nothing here is replaced or removed unless it is one of the downloads.
"""

from collections.abc import Collection, Iterable
from pathlib import Path

from glotlab.errors import InputError
from glotlab.pipeline import paths
from glotlab.pipeline.files import link, sha256
from glotlab.pipeline.params import section
from glotlab.pipeline.work.store import WorkStore, project_root


def link_downloads(languages: Iterable[str]) -> dict[Path, str]:
    """If `corpus.path` asks for a download, put these languages' files in place, and return their known hashes."""
    if (folder := Path(section("corpus.path", str))) not in paths.DOWNLOADED_AS:
        return {}
    # These imports would add a third to the time of a corpus stage that downloads nothing.
    from glotlab.pipeline.fetch.download import DownloadConfig, fetch, wanted_files
    from glotlab.pipeline.fetch.translations import fetch_translations, wanted_translations

    config, own = section("download", DownloadConfig), section("corpus.files", dict[str, str])
    names, downloads = [name for name in languages if name not in own], WorkStore(project_root()).downloads
    places = {name: folder / f"{name}{paths.DOWNLOADED_AS[folder]}" for name in names}
    if folder == paths.EUROPARL:
        remotes = wanted_files(config, names)
        fetched = {name: fetch(one, downloads) for name, one in remotes.items() if not one.is_at(places[name])}
    else:
        wanted = wanted_translations(config, names)
        remotes = {name: one.remote for name, one in wanted.items()}
        for name, remote in remotes.items():
            if not remote.digest:  # Any file would pass for this one.
                _refuse_if_own(places[name])
        lacking = {name: one for name, one in wanted.items() if not one.remote.is_at(places[name])}
        fetched = fetch_translations(lacking, downloads)
    for name, file in fetched.items():
        _refuse_if_own(places[name])
        link(file, places[name])
    return {places[name]: remote.digest for name, remote in remotes.items()}


def unlink_downloads(kept: Collection[Path]) -> None:
    """Remove the links that the study no longer needs, so that `glotlab prune --downloads` can free their disk."""
    for folder, suffix in paths.DOWNLOADED_AS.items():
        for file in set(folder.glob(f"*{suffix}")) - set(kept):
            if any(map(file.samefile, _downloads())):
                file.unlink()


def _refuse_if_own(file: Path) -> None:
    if not file.exists():
        return
    size, digest = file.stat().st_size, sha256(file)
    if not any(other.stat().st_size == size and sha256(other) == digest for other in _downloads()):
        raise InputError(
            f"{file} is not a file that glotlab downloaded, and the download would replace it. Move it elsewhere. "
            "To study it, name it there in corpus.files"
        )


def _downloads() -> list[Path]:
    return list(filter(Path.is_file, WorkStore(project_root()).downloads.rglob("*")))
