"""Clean a corpus into a temporary file, so that memory holds only a few numbers a line."""

import hashlib
import tempfile
from array import array
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import IO

import numpy as np
from numpy.typing import NDArray

from glotlab.errors import InputError, naming
from glotlab.text.cleaning import Cleaner, CleaningConfig
from glotlab.text.reading import read_corpus
from glotlab.text.tokens import Ints

Hashes = NDArray[np.uint64]
BLANK, DROPPED = 0, 1  # what stands in for the hash of a line that gave no sentence


@dataclass(frozen=True)
class Spool:
    texts: Hashes  # of each line's sentence
    documents: Hashes  # of each line's document
    dropped: dict[str, int]
    file: IO[bytes]

    @property
    def kept(self) -> Ints:
        """The numbers of the lines that gave a sentence."""
        return np.flatnonzero(self.texts > DROPPED)

    def fetch(self, lines: Ints) -> list[str]:
        wanted = dict.fromkeys(lines.tolist(), "")
        self.file.seek(0)
        for number, line in enumerate(self.file):
            if number in wanted:
                wanted[number] = line[:-1].decode()
        return list(wanted.values())


@contextmanager
def spooled(name: Path, files: Sequence[Path], encoding: str, config: CleaningConfig) -> Iterator[Spool]:
    """Read the files as one corpus. Errors name the file, or `name` where they concern the whole."""
    cleaner, texts, documents = Cleaner(config), array("Q"), array("Q")
    document_hash = lru_cache(maxsize=1)(_hash)
    with tempfile.TemporaryFile() as spool:
        for file in files:
            prefix = file.name if len(files) > 1 else ""
            with naming(file):
                for document, line in read_corpus(file, encoding):
                    sentence = cleaner(line)
                    spool.write(f"{sentence}\n".encode())
                    texts.append(_hash(sentence) if sentence else DROPPED if line.strip() else BLANK)
                    documents.append(document_hash(prefix + document))
                cleaner.check_encoding()
        with naming(files[0] if len(files) == 1 else name):
            cleaner.check()
            if cleaner.words < 1.5 * cleaner.kept:
                raise InputError(
                    "the text is unsegmented or a word list: most lines hold a single word, so there is no order "
                    "to permute. Give one sentence a line, with spaces between its words"
                )
        yield Spool(np.array(texts, np.uint64), np.array(documents, np.uint64), cleaner.dropped, spool)


def _hash(text: str) -> int:
    return max(DROPPED + 1, int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest()))
