"""Bring each language's raw text into the project, where DVC can see it change.

This is apart from `corpora`, so that a change to the cleaning does not make DVC fetch and hash the sources again.
"""

from collections.abc import Iterable
from pathlib import Path

from glotlab.pipeline import paths
from glotlab.pipeline.fetch.archives import link_archives
from glotlab.pipeline.files import sha256, write_lines
from glotlab.text.sources import source_at


def download_europarl(languages: Iterable[str]) -> None:
    """If no download is asked for, this writes only an empty list of hashes, since DVC expects the folder."""
    hashes = link_archives(languages)
    write_lines(paths.EUROPARL / "SHA256SUMS", (f"{digest}  {name}" for name, digest in hashes.items()))


def record_hashes(language: str, path: Path) -> None:
    """List the SHA-256 of each file that the language's text is read from."""
    files = [file for part in source_at(path).parts.values() for file in part]
    write_lines(paths.source_hashes(language), (f"{sha256(file)}  {file.as_posix()}" for file in files))
