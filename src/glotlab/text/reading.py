"""Read a corpus file of any supported format as lines of text. The format is told by content, not by name."""

import codecs
import gzip
import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from functools import partial
from itertools import chain, islice
from pathlib import Path, PurePosixPath
from typing import IO, cast

from glotlab.errors import InputError, naming
from glotlab.text.formats import MAX_LINE, Line, choose_format

# UTF-32's marks come first, because the little-endian one starts with UTF-16's.
BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}
UNDECODABLE = "\ufffd"
GZIP, ZIP = b"\x1f\x8b", b"PK\x03\x04"
MAX_UNPACKED_BYTES = 16 * 2**30
MAX_RATIO = 100  # text packs to a third or so, and XML to a tenth
ANY_RATIO_BYTES = 4 * 2**20  # up to here a file may repeat itself as it likes
MAX_PIPE_BYTES = 2**30  # a pipe is held in memory


def is_text_encoding(name: str) -> bool:
    try:
        "a".encode(name)
    except (LookupError, ValueError):
        return False
    return True


def read_corpus(path: Path, encoding: str) -> Iterator[Line]:
    """Yield each line with its document. Bytes that do not decode become `UNDECODABLE`."""
    if path.is_dir():
        raise InputError("is a folder. Name one of its files")
    try:
        with path.open("rb") as file:
            stream = file if file.seekable() else _drain(file)
            packed = stream.seek(0, io.SEEK_END)
            stream.seek(0)
            if _peek(stream, 4) == ZIP:
                yield from _archive(stream, packed, encoding)
            else:
                _check_gzip(stream, packed)
                yield from _file(stream, encoding)
    except (OSError, EOFError, UnicodeError, zlib.error, zipfile.BadZipFile, RuntimeError) as error:
        raise InputError(f"cannot be read: {getattr(error, 'strerror', None) or error}") from error


def _drain(pipe: IO[bytes]) -> IO[bytes]:
    content = io.BytesIO()
    while chunk := pipe.read(2**20):
        if content.tell() + content.write(chunk) > MAX_PIPE_BYTES:
            raise InputError(f"is over the limit of {MAX_PIPE_BYTES >> 30} GiB for a pipe. Save it as a file")
    return content


def _check_gzip(stream: IO[bytes], packed: int, unpacked: int = 0) -> int:
    """Adds to `unpacked` what the stream unpacks to, if it is gzipped.

    gzip states no size that can be trusted, but counting is many times as fast as reading the text.
    """
    if _peek(stream, 2) == GZIP:
        with gzip.GzipFile(fileobj=stream) as content:
            while chunk := content.read(2**20):
                _check_size(packed, unpacked := unpacked + len(chunk))
        stream.seek(0)
    return unpacked


def _check_size(packed: int, unpacked: int) -> None:
    fix = "If it is meant to, unpack it yourself"
    if unpacked > MAX_UNPACKED_BYTES:
        raise InputError(f"unpacks to over the limit of {MAX_UNPACKED_BYTES >> 30} GiB. {fix}")
    if unpacked > max(ANY_RATIO_BYTES, MAX_RATIO * packed):
        raise InputError(f"unpacks to over the limit of {MAX_RATIO} times its size, as no real text does. {fix}")


def _archive(stream: IO[bytes], packed: int, encoding: str) -> Iterator[Line]:
    """OPUS's zip: an XML file a document, beside a README and a licence. Nothing is unpacked to disk."""
    with zipfile.ZipFile(stream) as archive:
        names = sorted(name for name in archive.namelist() if name.endswith((".xml", ".xml.gz")))
        names = [name for name in names if not PurePosixPath(name).name.startswith(".")]
        if not names or "[Content_Types].xml" in names:
            raise InputError("the zip file is not an OPUS corpus of XML files. Unpack it, or save it as plain text")
        unpacked = sum(archive.getinfo(name).file_size for name in names)  # zipfile reads no further than these
        _check_size(packed, unpacked)
        for name in names:
            with naming(name), archive.open(name) as member:
                unpacked = _check_gzip(member, packed, unpacked)
                yield from ((name, text) for _, text in _file(member, encoding))


def _file(stream: IO[bytes], encoding: str) -> Iterator[Line]:
    if _peek(stream, 2) == GZIP:
        stream = cast(IO[bytes], gzip.GzipFile(fileobj=stream))
    head = _peek(stream, 2**16)
    encoding = next((name for mark, name in BYTE_ORDER_MARKS.items() if head.startswith(mark)), encoding)
    start = head.decode(encoding, "replace")
    if not codecs.lookup(encoding).name.startswith("utf") and _is_utf8(head):
        raise InputError(f"the file is UTF-8, which {encoding} would garble. Set `encoding` only for files in it")
    if head.startswith(b"%PDF-") or len(re.findall("[\x00-\x08]", start)) > max(2, len(start) / 100):
        raise InputError("the file is binary. If it is UTF-16 with no byte-order mark, set `encoding`")
    # Only a line feed ends a line: U+2028, U+0085 and stray carriage returns occur inside corpus lines.
    with io.TextIOWrapper(stream, encoding, errors="replace", newline="\n") as text:
        lines = iter(partial(text.readline, MAX_LINE + len("\r\n")), "")
        first = list(islice(lines, 200))
        yield from choose_format(first)(chain(first, lines))


def _is_utf8(head: bytes) -> bool:
    """Text in a legacy encoding all but never spells several valid sequences and no invalid one."""
    text = codecs.getincrementaldecoder("utf-8")("replace").decode(head)
    return UNDECODABLE not in text and sum(not char.isascii() for char in text) > 2


def _peek(stream: IO[bytes], size: int) -> bytes:
    head = stream.read(size)
    stream.seek(0)
    return head
