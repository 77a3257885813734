"""Turn the bytes of a user's file into text. The readers of corpora and of score tables share this."""

import codecs
import io
import logging
from typing import IO

# What stands for bytes that do not decode. It is a noncharacter, which Unicode sets aside for a program's own use.
# U+FFFD would not do, since real text contains it.
UNDECODABLE = "\ufdd0"
codecs.register_error("undecodable", lambda error: (UNDECODABLE, error.end))
logging.getLogger("bs4.dammit").addHandler(logging.NullHandler())  # The readers report bad bytes themselves.


def open_text(stream: IO[bytes], *encodings: str, sample_bytes: int = -1) -> io.TextIOWrapper:
    """Read the stream by its byte-order mark, or else in the first of `encodings` that fits its first bytes.

    The last encoding is used even if it does not fit. Line ends are left as they are.
    """
    from bs4.dammit import UnicodeDammit  # 50 ms, which the stages that read no user's file are spared

    sample = stream.read(sample_bytes)
    found = UnicodeDammit(sample, user_encodings=encodings)
    # The library stops at the first encoding that fits. Its own guesses come after ours, and are never taken.
    encoding, _ = found.tried_encodings[: len(encodings)][-1]
    stream.seek(len(sample) - len(found.detector.markup))  # past the byte-order mark
    return io.TextIOWrapper(stream, encoding, errors="undecodable", newline="\n")


def is_text_encoding(name: str) -> bool:
    try:
        "a".encode(name)
    except (LookupError, ValueError):
        return False
    return True
