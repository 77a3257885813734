"""Fetch files whose hashes are known: from GLOTLAB_MIRROR if it has them, resumed after a break, and checked."""

import gzip
import hashlib
import http.client
import math
import os
import shutil
import ssl
import sys
import time
import urllib.error
import urllib.parse
import urllib.request
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from filelock import FileLock

from glotlab.errors import InputError
from glotlab.pipeline.files import sha256
from glotlab.pipeline.http_client import LONGEST_WAIT, TemporaryError, is_temporary
from glotlab.pipeline.progress import ProgressBar

MIRROR = "GLOTLAB_MIRROR"
ATTEMPTS = 4  # in a row that bring no new byte
MEGABYTE = 2**20


@dataclass(frozen=True)
class Remote:
    url: str
    size: int | None  # if it is not known, the server's word is taken
    digest: str  # if it is empty, any content is accepted
    hash: Literal["SHA-256", "git blob id"] = "SHA-256"
    name: str = ""  # its path in a mirror, without any .gz. By default it is the last part of the address

    @property
    def mirrored_as(self) -> str:
        return self.name or self.url.rsplit("/", 1)[-1]

    def is_at(self, path: Path) -> bool:
        return path.is_file() and self.digest in ("", HASHES[self.hash](path))


class DownloadError(InputError):
    """A file could not be had. The message says why, and leaves it to the caller to say what to do."""


class _NotFoundError(DownloadError):
    """The server or the folder has no such file."""


def git_blob_id(path: Path) -> str:
    """What `git hash-object` prints, and so what a repository lists for the file."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.sha1(b"blob %d\0" % path.stat().st_size)).hexdigest()


HASHES = {"SHA-256": sha256, "git blob id": git_blob_id}


def fetch(remote: Remote, folder: Path, instead: str = "corpus.path") -> Path:
    """The file, kept in `folder` under its hash. `instead` is the parameter that would take a local copy."""
    try:
        return fetch_to(remote, folder / remote.digest)
    except DownloadError as error:
        raise InputError(
            f"{error}. Run again to resume, set {instead} to a folder with a local copy, "
            f"or set {MIRROR} to a folder that has the file as {remote.mirrored_as}"
        ) from error


def fetch_to(remote: Remote, path: Path) -> Path:
    """Make sure that the file is at `path`. What arrives is kept beside it, for the next attempt to go on from."""
    if remote.is_at(path):
        return path
    path.parent.mkdir(parents=True, exist_ok=True)
    partial, from_mirror = Path(f"{path}.partial"), ""
    with FileLock(f"{path}.lock"):
        if remote.is_at(path):  # another process fetched it while this one waited
            return path
        if mirror := os.environ.get(MIRROR):
            try:
                return _from_mirror(remote, mirror, path)
            except DownloadError as error:
                from_mirror = f"{MIRROR}: {error}. "
                print(f"warning: {from_mirror}Trying {remote.url}", file=sys.stderr)
        try:
            _download(remote.url, remote.size, partial)
            return _checked(remote, remote.url, partial).replace(path)
        except DownloadError as error:
            raise DownloadError(f"{from_mirror}{error}") from error


def _from_mirror(remote: Remote, mirror: str, path: Path) -> Path:
    """A mirror is a folder or an address, and has the file under its name, gzipped or not."""
    for suffix in "", ".gz":
        name, copy = remote.mirrored_as + suffix, Path(f"{path}.mirror{suffix}.partial")
        try:
            if mirror.startswith(("http://", "https://")):
                place = f"{mirror.rstrip('/')}/{urllib.parse.quote(name)}"
                _download(place, None if suffix else remote.size, copy)
            else:
                place = str(Path(mirror.removeprefix("file://"), name).expanduser())
                _copy(Path(place), copy)
        except _NotFoundError:
            continue
        return _checked(remote, place, _unpacked(place, copy) if suffix else copy).replace(path)
    raise DownloadError(f"{mirror} has neither {remote.mirrored_as} nor {remote.mirrored_as}.gz")


def _copy(original: Path, copy: Path) -> None:
    if not original.is_file():
        raise _NotFoundError(f"{original} does not exist")
    shutil.copyfile(original, copy)


def _unpacked(place: str, packed: Path) -> Path:
    unpacked = packed.with_suffix(".unpacked.partial")
    try:
        with gzip.open(packed) as source, unpacked.open("wb") as destination:
            shutil.copyfileobj(source, destination)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        unpacked.unlink()
        raise DownloadError(f"{place} is damaged, so its hash cannot be checked: {error}") from error
    finally:
        packed.unlink()
    return unpacked


def _checked(remote: Remote, place: str, partial: Path) -> Path:
    if remote.digest and (found := HASHES[remote.hash](partial)) != remote.digest:
        partial.unlink()
        raise DownloadError(f"{place} has the {remote.hash} {found}, not {remote.digest}. It was discarded")
    return partial


def _download(url: str, size: int | None, partial: Path) -> None:
    """Go on until the file is whole, and wait between attempts for as long as the server asks."""

    def arrived() -> int:
        return partial.stat().st_size if partial.exists() else 0

    failures = 0
    while True:
        had = arrived()
        try:
            return _continue(url, size, partial, had)
        except TemporaryError as failure:
            failures = 0 if arrived() > had else failures + 1
            stopped = f"{url} stopped at {arrived():,}{f' of {size:,}' if size else ''} bytes: {failure}"
            if failure.wait > LONGEST_WAIT:
                raise DownloadError(f"{stopped}. It asks for a wait of {failure.wait / 60:.0f} minutes") from failure
            if failures == ATTEMPTS:
                raise DownloadError(stopped) from failure
            if failure.wait:
                print(f"warning: {url}: {failure}. Trying again in {failure.wait:.0f} s", file=sys.stderr)
            time.sleep(max(failure.wait, 0.5 * failures))


def _continue(url: str, size: int | None, partial: Path, had: int) -> None:
    """Append what the server gives after the first `had` bytes. Raises TemporaryError if that was not all."""
    if size is not None and had >= size:
        return
    progress = ProgressBar(f"Downloading {url.rsplit('/', 1)[-1]} (MB)")
    try:
        request = urllib.request.Request(url, headers={"Range": f"bytes={had}-", "User-Agent": "glotlab"})
        with urllib.request.urlopen(request, timeout=60) as response, partial.open("ab") as file:
            repeated = 0 if response.status == http.HTTPStatus.PARTIAL_CONTENT else had  # a server may ignore Range
            if response.length is not None and (size is None or not had):  # a shorter file is to fail on its hash
                size = min(size or sys.maxsize, had - repeated + response.length)
            if size is not None:
                progress.add(math.ceil((size - had + repeated) / MEGABYTE))
            while (size is None or file.tell() < size) and (chunk := response.read(MEGABYTE)):
                file.write(chunk[repeated:])
                repeated = max(0, repeated - len(chunk))
                if size is not None:
                    progress.advance()
    except urllib.error.HTTPError as error:
        if had and error.code == http.HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:  # there is nothing left
            return
        if is_temporary(error):
            raise TemporaryError(error, error.headers["Retry-After"]) from error
        kind = _NotFoundError if error.code in (http.HTTPStatus.NOT_FOUND, http.HTTPStatus.FORBIDDEN) else DownloadError
        raise kind(f"{url} stopped at {had:,} bytes: {error}") from error
    except (http.client.InvalidURL, ValueError) as error:
        raise DownloadError(f"{url} is not a valid address: {error}") from error
    except (urllib.error.URLError, http.client.HTTPException, ConnectionError, TimeoutError, ssl.SSLError) as error:
        raise TemporaryError(error) from error
    finally:
        progress.close()
    if size is not None and partial.stat().st_size < size:
        raise TemporaryError("the connection closed early")
