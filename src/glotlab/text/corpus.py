"""From a language's files to its training, validation and test splits."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, Protocol

import numpy as np

from glotlab.decoding import is_text_encoding
from glotlab.errors import InputError, naming, require
from glotlab.messages import Interface, using
from glotlab.text.cleaning import Cleaner, CleaningConfig, describe_skipped
from glotlab.text.lines import File
from glotlab.text.reading import read_corpus
from glotlab.text.sources import Source, find_source, source_at
from glotlab.text.splitting import SplitConfig, random_keys, sample_given, split_aligned, split_corpus
from glotlab.text.spool import BLANK, DROPPED, Hashes, Spool, spooled
from glotlab.text.tokens import Ints
from glotlab.text.trees import Tree
from glotlab.text.verses import language_of_translation, new_testament


class Corpora(Protocol):
    """Each language's text, and how to split it. A text has the one part `all`, unless it comes with its own splits."""

    @property
    def split(self) -> SplitConfig: ...

    def name(self, language: str) -> object:
        """What to call the text in a message."""

    def parts(self, language: str) -> list[str]: ...

    def spool(self, language: str, part: str = "all") -> AbstractContextManager[Spool]: ...


@dataclass(frozen=True)
class CorpusConfig:
    path: str
    files: dict[str, str]
    encoding: str | dict[str, str]
    cleaning: CleaningConfig
    split: SplitConfig
    column: str | int | dict[str, str | int] | None  # for all languages, or by language
    verses: Literal["new_testament"] | None  # which to take, if the files are in eBible's format

    def __post_init__(self) -> None:
        names = self.encoding.values() if isinstance(self.encoding, dict) else [self.encoding]
        require(self, "encoding", all(map(is_text_encoding, names)), "a text encoding, such as utf-8 or cp1252")

    def source(self, language: str) -> Source:
        return (
            source_at(Path(self.files[language])) if language in self.files else find_source(Path(self.path), language)
        )

    def name(self, language: str) -> Path:
        return self.source(language).path

    def parts(self, language: str) -> list[str]:
        return list(self.source(language).parts)

    def spool(self, language: str, part: str = "all") -> AbstractContextManager[Spool]:
        source = self.source(language)
        if part not in source.parts:
            raise InputError(f"{source.path} has its own splits, so corpus.split.aligned must be false")
        encoding, column = self.encoding_of(language), self.column_of(language)
        files = [new_testament(file, encoding) if self.verses else file for file in source.parts[part]]
        return spooled(source.path, files, encoding, self.cleaning, column=column, language=self.language_of(language))

    def language_of(self, name: str) -> str:
        """What to look up in the catalogue for one of the study's languages, which may be a translation's id."""
        return language_of_translation(name) if self.verses and name not in self.files else name

    def encoding_of(self, language: str) -> str:
        return self.encoding.get(language, "utf-8") if isinstance(self.encoding, dict) else self.encoding

    def column_of(self, language: str) -> str | None:
        column = self.column.get(language) if isinstance(self.column, dict) else self.column
        return None if column is None else str(column)


@dataclass(frozen=True)
class Corpus:
    unit: str  # what was held out whole: a sentence, a document, a line, or the user's own file
    splits: dict[str, list[str]]
    dropped: dict[str, int]  # by reason; with the splits, these account for every line
    trees: dict[str, list[Tree]] = field(default_factory=dict)  # one for each sentence of a treebank, or else empty
    skipped: list[str] = field(default_factory=list)  # the damaged documents of a zip, each with its fault
    untranslated: dict[str, int] = field(default_factory=dict)  # aligned lines that another language has too, by it


@dataclass(frozen=True)
class CleanedFile:
    """A file that is used whole. Its sentences and trees are keyed by their number in it, from 1."""

    sentences: dict[int, str]
    trees: dict[int, Tree]  # empty unless it is a treebank
    dropped: dict[str, int]
    skipped: list[str]
    blank: int = 0  # the dropped lines that had nothing in them


def clean_file(
    path: File, encoding: str, config: CleaningConfig, *, column: str | None = None, language: str = ""
) -> CleanedFile:
    cleaner = Cleaner(config, language)
    cleaned = CleanedFile({}, {}, cleaner.dropped, [])
    with naming(path):
        for number, line in enumerate(map(cleaner.clean, read_corpus(path, encoding, column, cleaned.skipped)), 1):
            if line.text:
                cleaned.sentences[number] = line.text
            if line.tree:
                cleaned.trees[number] = line.tree
        cleaner.check()
    return replace(cleaned, blank=cleaner.blank)


@using(Interface.PARAMS)
def load_corpus(
    language: str, config: Corpora, languages: Sequence[str] = (), hashes_of: Callable[[str], Hashes] | None = None
) -> Corpus:
    """`languages` are all those of the study, which matter only to aligned splits.

    Those need each other language's `line_hashes`. A caller that keeps them gives them as `hashes_of`.
    """
    if config.split.aligned:
        others = [other for other in languages if other != language]
        return _aligned(
            language, {one: hashes_of(one) if hashes_of else line_hashes(one, config) for one in others}, config
        )
    if "all" not in config.parts(language):
        return _own_splits(language, config)
    with config.spool(language) as spool, naming(config.name(language)):
        return split_spool(spool, config.split)


def corpus_warnings(corpus: Corpus) -> Iterator[str]:
    """Each is the rest of a sentence whose subject is the language."""
    if corpus.skipped:
        yield describe_skipped(corpus.skipped)
    for other, count in corpus.untranslated.items():
        yield f"has {count:,} lines that are the same in {other}, and so seem untranslated. They are kept"
    parsed = [tree.is_parsed for trees in corpus.trees.values() for tree in trees]
    if any(parsed) and not all(parsed):
        yield f"has {parsed.count(False):,} sentences whose heads form no tree"


def split_spool(spool: Spool, config: SplitConfig) -> Corpus:
    kept = spool.kept
    draw = split_corpus(spool.texts[kept], spool.documents[kept], config, spool.for_training)
    lines = {name: (spool, kept[places]) for name, places in draw.splits.items()}
    return _fetch(draw.unit, lines, spool.dropped | draw.dropped, spool.skipped)


def _fetch(unit: str, lines: Mapping[str, tuple[Spool, Ints]], dropped: dict[str, int], skipped: list[str]) -> Corpus:
    """`lines` gives each split's spool, and the numbers of its lines there."""
    splits = {name: spool.fetch(numbers) for name, (spool, numbers) in lines.items()}
    has_trees = all(spool.has_trees for spool, _ in lines.values())
    trees = {name: spool.fetch_trees(numbers) for name, (spool, numbers) in lines.items() if has_trees}
    return Corpus(unit, splits, dropped, trees, skipped)


def line_hashes(language: str, config: Corpora) -> Hashes:
    """The hash of each line's cleaned sentence."""
    with config.spool(language) as spool:
        return _line_hashes(language, spool)


def _aligned(language: str, others: Mapping[str, Hashes], config: Corpora) -> Corpus:
    """The same lines in the same order in every language. A line that any language drops, all do."""
    with config.spool(language) as spool:
        columns = {**others, language: _line_hashes(language, spool)}
        rows = _parallel_rows(columns)
        texts = np.array([columns[name][rows[name]] for name in columns])
        whole = np.flatnonzero((texts > DROPPED).all(axis=0))
        with naming("the aligned corpus"):
            draw = split_aligned(texts[:, whole], np.arange(len(whole)), config.split)
        numbers = rows[language][whole]
        lines = {name: (spool, numbers[places]) for name, places in draw.splits.items()}
        dropped = spool.dropped | {"unaligned": len(spool.kept) - len(whole)} | draw.dropped
        same = {other: numbers[texts[row, whole] == texts[-1, whole]] for row, other in enumerate(others)}
        counts = {other: sum(map(_needs_translating, spool.fetch(same[other]))) for other in same if len(same[other])}
        return replace(_fetch(draw.unit, lines, dropped, []), untranslated={k: n for k, n in counts.items() if n})


def _line_hashes(language: str, spool: Spool) -> Hashes:
    if spool.skipped:
        raise InputError(f"aligned splits need every line of {language}, but it lacks {spool.skipped[0]}")
    return spool.texts


def _needs_translating(sentence: str) -> bool:
    """A number or a single word, such as a name, is often the same in two languages."""
    return " " in sentence and any(map(str.isalpha, sentence))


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
    raise InputError(f"aligned splits need line-parallel files, but their lines number {sizes}")


def _own_splits(language: str, config: Corpora) -> Corpus:
    """The user's splits, without training's copies of held-out sentences. Validation is drawn if absent."""
    with ExitStack() as stack:
        spools = {part: stack.enter_context(config.spool(language, part)) for part in config.parts(language)}
        dropped = Counter[str]()
        for spool in spools.values():
            dropped.update(spool.dropped)
        train, test = spools["train"], spools["test"]
        if "validation" in spools:
            validation = spools["validation"], spools["validation"].kept
        else:
            validation = train, _draw_validation(train, test, config.split)
            dropped["held_out_copy"] -= len(validation[1])
        held_out = np.concatenate([validation[0].texts[validation[1]], test.texts[test.kept]])
        unseen = train.kept[~np.isin(train.texts[train.kept], held_out)]
        if not len(unseen):
            raise InputError(f"{config.name(language)}: too small: every training sentence is also held out")
        dropped["held_out_copy"] += len(train.kept) - len(unseen)
        if config.split.cut_train:
            dropped["surplus"] = max(0, len(unseen) - config.split.train)
            unseen = unseen[sample_given(len(unseen), config.split.train)]
        lines = {"train": (train, unseen), "validation": validation, "test": (test, test.kept)}
        return _fetch("file", lines, dict(dropped), [fault for spool in spools.values() for fault in spool.skipped])


def _draw_validation(train: Spool, test: Spool, config: SplitConfig) -> Ints:
    """The lines of distinct training sentences that are not test sentences, up to a tenth of them."""
    texts, first = np.unique(train.texts, return_index=True)
    usable = (texts > DROPPED) & ~np.isin(texts, test.texts)
    drawn: Ints = first[usable][np.argsort(random_keys(texts[usable], config.seed))]
    return drawn[: min(config.validation, 1 + len(drawn) // 10)]
