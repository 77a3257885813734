"""Bring each language's raw text into the project, where DVC can see it change.

This is apart from `corpora`, so that a change to the cleaning does not make DVC fetch and hash the sources again.
"""

import csv
import io
from collections.abc import Sequence
from pathlib import Path

from glotlab.pipeline import paths
from glotlab.pipeline.corpus_downloads import DownloadConfig, link_downloads, unlink_downloads, wanted_translations
from glotlab.pipeline.files import sha256, write, write_lines
from glotlab.pipeline.params import section
from glotlab.text.reading import source_at

CREDIT_COLUMNS = ["language", "translation", "terms", "url", "sha256", "checked"]


def download_corpus(languages: Sequence[str]) -> None:
    """Put the texts in place, and list them. Both lists are empty if no download is asked for, since DVC needs them."""
    placed = link_downloads(languages)
    unlink_downloads(kept=placed)
    archives = (f"{digest}  {file.name}" for file, digest in placed.items() if file.parent == paths.EUROPARL)
    write_lines(paths.EUROPARL / "SHA256SUMS", ["# The archives that the study uses.", *archives])

    rows = [CREDIT_COLUMNS]
    if texts := {file.stem: file for file in placed if file.parent == paths.EBIBLE}:
        for language, (name, remote, terms) in wanted_translations(section("download", DownloadConfig), texts).items():
            rows.append([language, name, terms, remote.url, sha256(texts[language]), "yes" if remote.digest else "no"])
    csv.writer(table := io.StringIO(), lineterminator="\n").writerows(rows)
    write(paths.TRANSLATIONS, table.getvalue())


def record_hashes(language: str, path: Path) -> None:
    """List the SHA-256 of each file that the language's text is read from."""
    files = [file for part in source_at(path).parts.values() for file in part]
    write_lines(paths.source_hashes(language), (f"{sha256(file)}  {file.as_posix()}" for file in files))
