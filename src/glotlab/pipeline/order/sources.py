"""Bring each language's raw text into the project, where DVC can see it change.

This is apart from `corpora`, so that a change to the cleaning does not make DVC fetch and hash the sources again.
"""

import csv
import io
from collections.abc import Iterable
from pathlib import Path

from glotlab.pipeline import paths
from glotlab.pipeline.fetch.archives import link_archives
from glotlab.pipeline.fetch.download import DownloadConfig
from glotlab.pipeline.fetch.translations import fetch_translations, wanted_translations
from glotlab.pipeline.files import sha256, write, write_lines
from glotlab.pipeline.params import section
from glotlab.pipeline.work.store import WorkStore, project_root
from glotlab.text.sources import source_at

CREDIT_COLUMNS = ["language", "translation", "terms", "url", "sha256", "checked"]


def download_europarl(languages: Iterable[str]) -> None:
    """If no download is asked for, this writes only an empty list of hashes, since DVC expects the folder."""
    hashes = link_archives(languages)
    write_lines(paths.EUROPARL / "SHA256SUMS", (f"{digest}  {name}" for name, digest in hashes.items()))


def download_translations(languages: Iterable[str]) -> None:
    """Put each language's translation in place, and list their credits. The list is empty if none is asked for."""
    rows = [CREDIT_COLUMNS]
    if Path(section("corpus.path", str)) == paths.EBIBLE:
        own = section("corpus.files", dict[str, str])
        wanted = wanted_translations(section("download", DownloadConfig), [one for one in languages if one not in own])
        for language, file in fetch_translations(wanted, WorkStore(project_root()).downloads).items():
            name, remote, terms = wanted[language]
            write(paths.EBIBLE / f"{language}.txt", file.read_bytes())
            rows.append([language, name, terms, remote.url, sha256(file), "yes" if remote.digest else "no"])
    csv.writer(table := io.StringIO(), lineterminator="\n").writerows(rows)
    write(paths.TRANSLATIONS, table.getvalue())


def record_hashes(language: str, path: Path) -> None:
    """List the SHA-256 of each file that the language's text is read from."""
    files = [file for part in source_at(path).parts.values() for file in part]
    write_lines(paths.source_hashes(language), (f"{sha256(file)}  {file.as_posix()}" for file in files))
