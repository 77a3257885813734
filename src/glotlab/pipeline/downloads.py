"""Download a file, from GLOTLAB_MIRROR if it is there, and check its hash before giving it its final name."""

import gzip
import hashlib
import os
import shutil
import sys
import urllib.parse
import zlib
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path
from typing import Literal

from filelock import FileLock

from glotlab.errors import InputError
from glotlab.pipeline.files import sha256

MIRROR = "GLOTLAB_MIRROR"


@dataclass(frozen=True)
class Remote:
    """A file to download."""

    url: str
    size: int | None  # In bytes, if it is known.
    digest: str  # If it is empty, any content is accepted.
    hash: Literal["SHA-256", "git blob id"] = "SHA-256"
    name: str = ""  # Its path in a mirror, without any .gz. By default it is the last part of the URL.

    @property
    def mirrored_as(self) -> str:
        return self.name or self.url.rsplit("/", 1)[-1]

    def is_at(self, path: Path) -> bool:
        """Whether `path` holds this file, with the right hash."""
        return path.is_file() and self.digest in ("", HASHES[self.hash](path))


class DownloadError(InputError):
    """A file could not be fetched. The message gives the cause, and the caller adds what the user can do."""


class _NotFoundError(DownloadError):
    """The server or the folder has no such file."""


def git_blob_id(path: Path) -> str:
    """The id that git gives to a file with this content, as printed by `git hash-object`."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.sha1(b"blob %d\0" % path.stat().st_size)).hexdigest()


HASHES = {"SHA-256": sha256, "git blob id": git_blob_id}


def fetch(remote: Remote, folder: Path, local_parameter: str = "corpus.path") -> Path:
    """Fetch the file into `folder`, named by its hash. An error suggests `local_parameter` for a local copy."""
    try:
        return fetch_to(remote, folder / remote.digest)
    except DownloadError as error:
        raise InputError(
            f"{error}. Run again to resume, set {local_parameter} to a folder with a local copy, "
            f"or set {MIRROR} to a folder that has the file as {remote.mirrored_as}"
        ) from error


def fetch_to(remote: Remote, path: Path) -> Path:
    """Fetch the file to `path`, unless it is there. An interrupted download resumes from a `.partial` file."""
    if remote.is_at(path):
        return path
    path.parent.mkdir(parents=True, exist_ok=True)
    partial, mirror_failure = Path(f"{path}.partial"), ""
    with FileLock(f"{path}.lock"):
        if remote.is_at(path):  # Another process fetched it while this one waited.
            return path
        if mirror := os.environ.get(MIRROR):
            try:
                return _from_mirror(remote, mirror, path)
            except DownloadError as error:
                mirror_failure = f"{MIRROR}: {error}. "
                print(f"warning: {mirror_failure}Trying {remote.url}", file=sys.stderr)
        try:
            _download(remote.url, remote.size, partial)
            return _checked(remote, remote.url, partial).replace(path)
        except DownloadError as error:
            raise DownloadError(f"{mirror_failure}{error}") from error


def _from_mirror(remote: Remote, mirror: str, path: Path) -> Path:
    """A mirror is a folder or a URL. It has the file under `remote.mirrored_as`, gzipped or not."""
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
    from glotlab.pipeline import http_client  # This is slow to import.

    try:
        http_client.download(url, size, partial)
    except http_client.RequestError as error:
        arrived = f"{http_client.bytes_in(partial):,}" + (f" of {size:,}" if size else "")
        kind = _NotFoundError if error.status in (HTTPStatus.NOT_FOUND, HTTPStatus.FORBIDDEN) else DownloadError
        raise kind(f"{url} stopped at {arrived} bytes: {error}") from error
