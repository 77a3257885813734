"""Bring each language's raw text into the project, where DVC can see it change.

This is apart from `corpora`, so that a change to the cleaning does not make DVC fetch and hash the sources again.
"""

from pathlib import Path

from glotlab.pipeline import paths
from glotlab.pipeline.fetch.download import DownloadConfig, fetch, wanted_files
from glotlab.pipeline.files import link, sha256, write_lines
from glotlab.pipeline.work.store import WorkStore, project_root
from glotlab.text.sources import source_at


def download_europarl(config: DownloadConfig, languages: list[str]) -> None:
    """With no languages, this writes only an empty list of hashes, since DVC expects the folder."""
    remotes = wanted_files(config, languages) if languages else {}
    for language, remote in remotes.items():
        link(fetch(remote, WorkStore(project_root()).downloads), paths.EUROPARL / f"{language}.zip")
    write_lines(paths.EUROPARL / "SHA256SUMS", (f"{remote.digest}  {name}.zip" for name, remote in remotes.items()))


def record_hashes(language: str, path: Path) -> None:
    """List the SHA-256 of each file that the language's text is read from."""
    files = [file for part in source_at(path).parts.values() for file in part]
    write_lines(paths.source_hashes(language), (f"{sha256(file)}  {file.as_posix()}" for file in files))
