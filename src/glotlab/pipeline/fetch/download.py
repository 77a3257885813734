"""Fetch files whose hashes are known: resumed after a break, and checked."""

import csv
import hashlib
import http.client
import time
import urllib.error
import urllib.request
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from filelock import FileLock

from glotlab.errors import InputError
from glotlab.pipeline.compute.progress import ProgressBar
from glotlab.pipeline.files import sha256

DOWNLOADS = Path("data/sources/europarl")  # naming this as corpus.path is what asks for the download
ATTEMPTS = 4  # in a row that bring no new byte
MEGABYTE = 2**20


@dataclass(frozen=True)
class DownloadConfig:
    manifest: str


@dataclass(frozen=True)
class Remote:
    url: str
    size: int | None  # if it is not known, the server's word is taken
    digest: str
    hash: Literal["SHA-256", "git blob id"] = "SHA-256"


def git_blob_id(path: Path) -> str:
    """What `git hash-object` prints, and so what a repository lists for the file."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.sha1(b"blob %d\0" % path.stat().st_size)).hexdigest()


HASHES = {"SHA-256": sha256, "git blob id": git_blob_id}


def wanted_files(config: DownloadConfig, languages: list[str]) -> dict[str, Remote]:
    """The manifest is tab-separated, with the columns language, url, bytes and sha256."""
    try:
        with Path(config.manifest).open(encoding="utf-8-sig", newline="") as file:
            remotes = {
                row["language"]: Remote(row["url"], int(row["bytes"]), bytes.fromhex(row["sha256"]).hex())
                for row in csv.DictReader(file, delimiter="\t")
            }
    except (OSError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{config.manifest} is not a table of language, url, bytes and sha256: {error}") from error
    if missing := [language for language in languages if language not in remotes]:
        raise InputError(f"{config.manifest} has no {missing[0]!r}. Add it there, or name its file in corpus.files")
    return {language: remotes[language] for language in languages}


def fetch(remote: Remote, folder: Path, instead: str = "corpus.path") -> Path:
    """The file, kept in `folder` under its hash. What arrives is kept too, for the next attempt to go on from.

    `instead` is the parameter that would take a local copy.
    """
    folder.mkdir(parents=True, exist_ok=True)
    whole, partial = folder / remote.digest, folder / f"{remote.digest}.partial"
    with FileLock(folder / f"{remote.digest}.lock"):
        if whole.exists() and HASHES[remote.hash](whole) == remote.digest:
            return whole
        partial.touch()
        failures, had = 0, partial.stat().st_size
        while problem := _continue(remote, partial):
            failures, had = 0 if partial.stat().st_size > had else failures + 1, partial.stat().st_size
            if failures == ATTEMPTS:
                raise InputError(
                    f"{remote.url} stopped at {had:,}{f' of {remote.size:,}' if remote.size else ''} bytes: {problem}. "
                    f"Run again to resume, or set {instead} to a folder with a local copy"
                )
            time.sleep(0.5 * failures)
        if (found := HASHES[remote.hash](partial)) != remote.digest:
            partial.unlink()
            raise InputError(
                f"{remote.url} has the {remote.hash} {found}, not {remote.digest}. It was discarded. "
                f"Run again, or set {instead} to a folder with a local copy"
            )
        return partial.replace(whole)


def _continue(remote: Remote, partial: Path) -> str | None:
    """Append what the server gives. If that may not have been all, say why."""
    had, size = partial.stat().st_size, remote.size
    if size is not None and had >= size:
        return None
    request = urllib.request.Request(remote.url, headers={"Range": f"bytes={had}-", "User-Agent": "glotlab"})
    progress = ProgressBar(f"Downloading {remote.url.rsplit('/', 1)[-1]} (MB)")
    try:
        with urllib.request.urlopen(request, timeout=60) as response, partial.open("ab") as file:
            repeated = 0 if response.status == http.HTTPStatus.PARTIAL_CONTENT else had  # a server may ignore Range
            if size is None and response.length is not None:
                size = had - repeated + response.length
            if size is not None:
                progress.add(-((had - repeated - size) // MEGABYTE))
            while (size is None or file.tell() < size) and (chunk := response.read(MEGABYTE)):
                file.write(chunk[repeated:])
                repeated = max(0, repeated - len(chunk))
                if size is not None:
                    progress.advance()
    except urllib.error.HTTPError as error:
        nothing_left = size is None and error.code == http.HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE
        return None if nothing_left else str(error)
    except (urllib.error.URLError, http.client.HTTPException, ConnectionError, TimeoutError) as error:
        return str(error) or type(error).__name__
    finally:
        progress.close()
    return "the connection closed early" if size is not None and partial.stat().st_size < size else None
