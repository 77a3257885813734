"""From a corpus file to training, validation and test splits."""

import hashlib
import heapq
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from glotlab.errors import InputError, require, require_at_least
from glotlab.text.cleaning import CleaningConfig, clean
from glotlab.text.reading import is_text_encoding, read_lines


@dataclass(frozen=True)
class SplitConfig:
    train: int
    validation: int
    test: int
    allow_short: bool
    seed: int

    def __post_init__(self) -> None:
        require_at_least(self, train=1, validation=1, test=2, seed=0)


@dataclass(frozen=True)
class CorpusConfig:
    path: str
    encoding: str
    cleaning: CleaningConfig
    split: SplitConfig

    def __post_init__(self) -> None:
        require(self, "encoding", is_text_encoding(self.encoding), "a text encoding, such as utf-8 or cp1252")


@dataclass(frozen=True)
class Corpus:
    splits: dict[str, list[str]]
    dropped: dict[str, int]  # by reason; with the splits, these account for every line


def load_corpus(file: Path, config: CorpusConfig) -> Corpus:
    try:
        cleaned = clean(read_lines(file, config.encoding), config.cleaning)
        corpus = split(cleaned.sentences, config.split)
    except InputError as error:
        raise InputError(f"{file}: {error}") from error
    return Corpus(corpus.splits, cleaned.dropped | corpus.dropped)


def split(sentences: list[str], config: SplitConfig) -> Corpus:
    """Draw the splits by a seeded hash of each sentence.

    So the order of the lines does not matter, and the held-out splits stay the same when the training split
    grows. Held-out sentences are distinct. Training keeps its repeats, except copies of held-out sentences.
    """

    def lot(sentence: str, copy: int = 0) -> bytes:
        return hashlib.blake2b(f"{config.seed} {copy} {sentence}".encode(), digest_size=8).digest()

    copies = Counter(sentences)
    wanted = config.test + config.validation
    held_out = heapq.nsmallest(wanted, copies, key=lot)
    held_out_copies = sum(copies.pop(sentence) - 1 for sentence in held_out)
    available = copies.total()
    if not available:
        raise InputError(
            f"too small: {len(held_out):,} distinct sentences leave none to train on after "
            f"corpus.split.test and corpus.split.validation take {wanted:,}. Lower those, or bring more text"
        )
    if available < config.train and not config.allow_short:
        raise InputError(
            f"too small for {config.train:,} training sentences. Set corpus.split.train to {available} or "
            "less, or corpus.split.allow_short to true"
        )
    lots = ((lot(sentence, copy), sentence) for sentence, n in copies.items() for copy in range(1, n + 1))
    train = [sentence for _, sentence in sorted(lots)[: config.train]]
    return Corpus(
        {"train": train, "validation": held_out[config.test :], "test": held_out[: config.test]},
        {"held_out_copy": held_out_copies, "surplus": available - len(train)},
    )
