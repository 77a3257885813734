"""Clean a corpus into a temporary file, so that memory holds only a few numbers a line."""

import hashlib
import json
import tempfile
from array import array
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from sys import intern
from typing import IO

import numpy as np
from numpy.typing import NDArray

from glotlab.errors import InputError, naming
from glotlab.text.cleaning import Cleaner, CleaningConfig
from glotlab.text.lines import File, Line
from glotlab.text.reading import read_corpus
from glotlab.text.scripts import FEWEST_WORDS_A_LINE
from glotlab.text.tokens import Ints
from glotlab.text.trees import Tree

Hashes = NDArray[np.uint64]
BLANK, DROPPED = 0, 1  # what stands in for the hash of a line that gave no sentence


@dataclass(frozen=True)
class Spool:
    texts: Hashes  # the hash of each line's sentence
    documents: Hashes  # the hash of each line's document
    dropped: dict[str, int]  # lines, by reason
    blank: int  # the dropped lines that had nothing in them
    skipped: list[str]  # the damaged documents of a zip, each with its fault
    has_trees: bool  # whether every sentence has one
    file: IO[bytes]  # a line for each line read: its sentence, and after a tab its tree as JSON
    for_training: tuple[int, ...] = ()  # the hashes of documents that are held out only when no other is left

    @property
    def kept(self) -> Ints:
        """The numbers of the lines that gave a sentence."""
        return np.flatnonzero(self.texts > DROPPED)

    def fetch(self, lines: Ints) -> list[str]:
        sentences = dict.fromkeys(lines.tolist(), "")
        for number, sentence, _ in self._records(lines):
            sentences[number] = sentence
        return list(sentences.values())

    def fetch_trees(self, lines: Ints) -> list[Tree]:
        trees = {number: _load_tree(sentence, tree) for number, sentence, tree in self._records(lines)}
        return [trees[number] for number in lines.tolist()]

    def _records(self, lines: Ints) -> Iterator[tuple[int, str, bytes]]:
        wanted = set(lines.tolist())
        self.file.seek(0)
        for number, record in enumerate(self.file):
            if number in wanted:
                sentence, _, tree = record.partition(b"\t")
                yield number, sentence.decode(), tree


@contextmanager
def spooled(
    name: File,
    files: Sequence[File],
    encoding: str,
    config: CleaningConfig,
    *,
    column: str | None = None,
    language: str = "",
) -> Iterator[Spool]:
    """Read the files as one corpus. Errors name the file, or `name` where they concern the whole."""
    cleaner, texts, documents, trees = Cleaner(config, language), array("Q"), array("Q"), 0
    document_hash = lru_cache(maxsize=1)(_hash)
    skipped: list[str] = []
    with tempfile.TemporaryFile() as spool:
        for file in files:
            prefix = file.name if len(files) > 1 else ""
            with naming(file):
                for raw in read_corpus(file, encoding, column, skipped):
                    line = cleaner.clean(raw)
                    spool.write(_record(line))
                    texts.append(_hash(line.text) if line.text else DROPPED if raw.text.strip() else BLANK)
                    documents.append(document_hash(prefix + line.document))
                    trees += line.tree is not None
                cleaner.check_encoding()
        with naming(files[0] if len(files) == 1 else name):
            cleaner.check()
            if cleaner.words < FEWEST_WORDS_A_LINE * cleaner.kept:
                raise InputError(
                    "the text is unsegmented, a word list or a token a line: most lines hold a single word, so there "
                    "is no order to permute. Give one sentence a line, with spaces between its words"
                )
        hashes = np.array(texts, np.uint64), np.array(documents, np.uint64)
        yield Spool(*hashes, cleaner.dropped, cleaner.blank, skipped, trees == cleaner.kept, spool)


def _record(line: Line) -> bytes:
    tree = line.tree
    fields = json.dumps([tree.sentence_id, tree.token_ids, tree.upos, tree.heads, tree.deprels]) if tree else ""
    return f"{line.text}\t{fields}\n".encode()


def _load_tree(sentence: str, fields: bytes) -> Tree:
    """Equal strings are shared, or a large treebank would not fit in memory."""
    sentence_id, token_ids, upos, heads, deprels = json.loads(fields)
    forms, token_ids, upos, deprels = (tuple(map(intern, x)) for x in (sentence.split(), token_ids, upos, deprels))
    return Tree(sentence_id, forms, token_ids, upos, tuple(heads), deprels)


def _hash(text: str) -> int:
    return max(DROPPED + 1, int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest()))
