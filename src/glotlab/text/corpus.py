"""From a language's files to its training, validation and test splits."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from glotlab.errors import InputError, naming, require
from glotlab.text.cleaning import CleaningConfig
from glotlab.text.reading import is_text_encoding
from glotlab.text.sources import Source, find_source, source_at
from glotlab.text.splitting import SplitConfig, lots, split_aligned, split_corpus
from glotlab.text.spool import BLANK, DROPPED, Hashes, Spool, spooled
from glotlab.text.tokens import Ints


@dataclass(frozen=True)
class CorpusConfig:
    path: str
    files: dict[str, str]
    encoding: str | dict[str, str]
    cleaning: CleaningConfig
    split: SplitConfig

    def __post_init__(self) -> None:
        names = self.encoding.values() if isinstance(self.encoding, dict) else [self.encoding]
        require(self, "encoding", all(map(is_text_encoding, names)), "a text encoding, such as utf-8 or cp1252")

    def source(self, language: str) -> Source:
        return (
            source_at(Path(self.files[language])) if language in self.files else find_source(Path(self.path), language)
        )

    def spool(self, language: str, part: str = "all") -> AbstractContextManager[Spool]:
        source = self.source(language)
        if part not in source.parts:
            raise InputError(f"{source.path} has its own splits, so corpus.split.aligned must be false")
        encoding = self.encoding.get(language, "utf-8") if isinstance(self.encoding, dict) else self.encoding
        return spooled(source.path, source.parts[part], encoding, self.cleaning)


@dataclass(frozen=True)
class Corpus:
    unit: str  # what was held out whole: a sentence, a document, a line, or the user's own file
    splits: dict[str, list[str]]
    dropped: dict[str, int]  # by reason; with the splits, these account for every line


def load_corpus(language: str, config: CorpusConfig, languages: Sequence[str] = ()) -> Corpus:
    """`languages` are all those of the study, which matter only to aligned splits."""
    if config.split.aligned:
        return _aligned(language, [other for other in languages if other != language], config)
    source = config.source(language)
    if "all" not in source.parts:
        return _given(language, source, config)
    with config.spool(language) as spool, naming(source.path):
        return split_spool(spool, config.split)


def split_spool(spool: Spool, config: SplitConfig) -> Corpus:
    kept = spool.kept
    draw = split_corpus(spool.texts[kept], spool.documents[kept], config)
    splits = {name: spool.fetch(kept[places]) for name, places in draw.splits.items()}
    return Corpus(draw.unit, splits, spool.dropped | draw.dropped)


def _aligned(language: str, others: Sequence[str], config: CorpusConfig) -> Corpus:
    """The same lines in the same order in every language. A line that any language drops, all do."""
    columns = {}
    for other in others:
        with config.spool(other) as spool:
            columns[other] = spool.texts
    with config.spool(language) as spool:
        columns[language] = spool.texts
        rows = _parallel_rows(columns)
        texts = np.array([columns[name][rows[name]] for name in columns])
        whole = np.flatnonzero((texts > DROPPED).all(axis=0))
        with naming("the aligned corpus"):
            draw = split_aligned(texts[:, whole], np.arange(len(whole)), config.split)
        splits = {name: spool.fetch(rows[language][whole[places]]) for name, places in draw.splits.items()}
        return Corpus(draw.unit, splits, spool.dropped | {"unaligned": len(spool.kept) - len(whole)} | draw.dropped)


def _parallel_rows(columns: Mapping[str, Hashes]) -> dict[str, Ints]:
    """The numbers of the lines that face each other. A blank line inside a file stands for a missing translation.

    Blank lines count for nothing only where that is beyond doubt: at the ends of files, or between all lines.
    """
    filled = {name: np.flatnonzero(column != BLANK) for name, column in columns.items()}
    readings = [
        {name: np.arange(len(column)) for name, column in columns.items()},
        {name: np.arange(lines[-1] + 1) for name, lines in filled.items()},
    ]
    if all(len(set(np.diff(lines))) <= 1 for lines in filled.values()):
        readings.append(filled)
    for rows in readings:
        if len(set(map(len, rows.values()))) == 1:
            return rows
    sizes = ", ".join(f"{name} {len(column):,}" for name, column in sorted(columns.items()))
    raise InputError(f"corpus.split.aligned needs line-parallel files, but their lines number {sizes}")


def _given(language: str, source: Source, config: CorpusConfig) -> Corpus:
    """The user's splits, whole, but for training's copies of held-out sentences. Validation is drawn if absent."""
    with ExitStack() as stack:
        spools = {part: stack.enter_context(config.spool(language, part)) for part in source.parts}
        splits = {part: spool.fetch(spool.kept) for part, spool in spools.items()}
        dropped = Counter[str]()
        for spool in spools.values():
            dropped.update(spool.dropped)
        texts = spools["train"].texts[spools["train"].kept]
    if "validation" not in splits:
        test, drawn = set(splits["test"]), np.argsort(lots(texts, config.split.seed), kind="stable")
        candidates = dict.fromkeys(splits["train"][i] for i in drawn if splits["train"][i] not in test)
        splits["validation"] = list(candidates)[: min(config.split.validation, 1 + len(candidates) // 10)]
        dropped["held_out_copy"] -= len(splits["validation"])
    held_out = {*splits["validation"], *splits["test"]}
    train = [sentence for sentence in splits["train"] if sentence not in held_out]
    if not train:
        raise InputError(f"{source.path}: too small: no training sentence is left once those held out are removed")
    dropped["held_out_copy"] += len(splits["train"]) - len(train)
    return Corpus("file", {"train": train, "validation": splits["validation"], "test": splits["test"]}, dict(dropped))
