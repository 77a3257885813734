"""Fetch files that a manifest describes: resumed after a break, and checked against their SHA-256."""

import csv
import http.client
import time
import urllib.error
import urllib.request
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from glotlab.errors import InputError
from glotlab.run.files import sha256
from glotlab.run.progress import Tally

DOWNLOADS = Path("data/sources/europarl")  # naming this as corpus.path is what asks for the download
ATTEMPTS = 4  # in a row that bring no new byte
MEGABYTE = 2**20


@dataclass(frozen=True)
class DownloadConfig:
    manifest: str


@dataclass(frozen=True)
class Remote:
    url: str
    size: int
    sha256: str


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


def fetch(remote: Remote, folder: Path) -> Path:
    """The file, kept in `folder` under its hash. What arrives is kept too, for the next attempt to go on from."""
    folder.mkdir(parents=True, exist_ok=True)
    whole, partial = folder / remote.sha256, folder / f"{remote.sha256}.partial"
    with FileLock(folder / f"{remote.sha256}.lock"):
        if whole.exists() and sha256(whole) == remote.sha256:
            return whole
        partial.touch()
        failures = 0
        while (had := partial.stat().st_size) < remote.size:
            problem = _continue(remote, partial)
            failures = 0 if partial.stat().st_size > had else failures + 1
            if failures == ATTEMPTS:
                raise InputError(
                    f"{remote.url} stopped at {had:,} of {remote.size:,} bytes: {problem}. "
                    "Run again to resume, or set corpus.path to a folder with a local copy"
                )
            time.sleep(0.5 * failures)
        if (found := sha256(partial)) != remote.sha256:
            partial.unlink()
            raise InputError(f"{remote.url} has the SHA-256 {found}, not {remote.sha256}. It was discarded")
        return partial.replace(whole)


def _continue(remote: Remote, partial: Path) -> str:
    """Append what the server gives, and say why that may not have been all."""
    had = partial.stat().st_size
    request = urllib.request.Request(remote.url, headers={"Range": f"bytes={had}-", "User-Agent": "glotlab"})
    tally = Tally(f"Downloading {remote.url.rsplit('/', 1)[-1]} (MB)")
    try:
        with urllib.request.urlopen(request, timeout=60) as response, partial.open("ab") as file:
            repeated = 0 if response.status == http.HTTPStatus.PARTIAL_CONTENT else had  # a server may ignore Range
            tally.add(-((had - repeated - remote.size) // MEGABYTE))
            while file.tell() < remote.size and (chunk := response.read(MEGABYTE)):
                file.write(chunk[repeated:])
                repeated = max(0, repeated - len(chunk))
                tally.advance()
    except (urllib.error.URLError, http.client.HTTPException, ConnectionError, TimeoutError) as error:
        return str(error)
    finally:
        tally.close()
    return "the connection closed early"
