"""Read a corpus file as lines of text."""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Iterator
from pathlib import Path

from glotlab.errors import InputError

# UTF-32's marks come first, because the little-endian one starts with UTF-16's.
BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}
UNDECODABLE = "\ufffd"


def is_text_encoding(name: str) -> bool:
    try:
        "a".encode(name)
    except (LookupError, ValueError):
        return False
    return True


def find_corpus(folder: Path, language: str) -> Path:
    names = [f"{language}.txt", f"{language}.txt.gz"]
    found = [folder / name for name in names if (folder / name).is_file()]
    if not found:
        raise InputError(f"{folder} has no text for {language!r}: expected {' or '.join(names)}")
    if len(found) > 1:
        raise InputError(f"{folder} has both {' and '.join(names)}: keep one")
    return found[0]


def read_lines(path: Path, encoding: str) -> Iterator[str]:
    """Yield the lines of a plain or gzipped file. Bytes that do not decode become `UNDECODABLE`.

    Only a line feed ends a line: U+2028, U+0085 and stray carriage returns occur inside corpus lines.
    """
    try:
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as raw:
            head = raw.read(4096)
            raw.seek(0)
            encoding = next((name for mark, name in BYTE_ORDER_MARKS.items() if head.startswith(mark)), encoding)
            start = head.decode(encoding, "replace")
            if len(re.findall("[\x00-\x08]", start)) > max(2, len(start) / 100):
                raise InputError("the file is binary. If it is UTF-16 with no byte-order mark, set `encoding`")
            yield from io.TextIOWrapper(raw, encoding, errors="replace", newline="\n")
    except (OSError, EOFError, UnicodeError, zlib.error) as error:
        raise InputError(f"cannot be read: {error}") from error
