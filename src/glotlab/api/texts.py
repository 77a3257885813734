"""Read the texts that the word-order functions are given: files, folders, or sentences in memory."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import asdict, dataclass
from itertools import cycle
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np

from glotlab.decoding import is_text_encoding
from glotlab.errors import InputError, naming
from glotlab.messages import Option, Routine
from glotlab.pipeline.defaults import default
from glotlab.text.cleaning import CleaningConfig, describe, describe_skipped
from glotlab.text.corpus import CleanedFile, Corpus, clean_file
from glotlab.text.lines import File, InMemory
from glotlab.text.reading import read_corpus
from glotlab.text.sources import SUFFIXES, source_at
from glotlab.text.spelling import language_of_file
from glotlab.text.splitting import SplitConfig
from glotlab.text.spool import Spool, spooled
from glotlab.text.trees import Tree

Text = str | os.PathLike[str] | Iterable[str]  # A path, or sentences.
Texts = Text | Iterable[os.PathLike[str]] | Mapping[str, Text]
Note = Callable[[str], None]

ENCODING, LANGUAGE, SPLIT = (
    Option("--encoding", "encoding"),
    Option("--language", "language"),
    Option("--split", "split"),
)
MIN_SENTENCES = 100
MAX_TEST_SENTENCES = 5000


class CleanedSentences(tuple[str, ...]):
    """Sentences that keep their trees, so that a treebank's test split can be given back as a text."""

    trees: Sequence[Tree]
    cleaning: CleaningConfig

    @classmethod
    def of(cls, sentences: Iterable[str], trees: Sequence[Tree], cleaning: CleaningConfig) -> "CleanedSentences":
        made = cls(sentences)
        made.trees, made.cleaning = trees, cleaning
        return made


@dataclass(frozen=True)
class Reading:
    """How to read the texts, and where to say what was noticed in them."""

    note: Note
    languages: Sequence[str] = ()  # Whose spelling to follow: none, one for all texts, or one for each.
    encoding: str = "utf-8"
    column: str | None = None

    def __post_init__(self) -> None:
        if not is_text_encoding(self.encoding):
            raise InputError(
                f"{ENCODING.name} is {self.encoding!r}, but must be a text encoding, such as utf-8 or cp1252"
            )

    def whole(self, text: Text | File, cleaning: CleaningConfig, language: str) -> CleanedFile:
        """One text with all of its sentences, and no splits."""
        if isinstance(text, CleanedSentences) and text.cleaning == cleaning:
            return CleanedFile(dict(enumerate(text, 1)), dict(enumerate(text.trees, 1)), {}, [])
        file = _file_of(text, "the text")
        cleaned = clean_file(file, self.encoding, cleaning, column=self.column, language=language)
        self.note_losses(file, cleaned.dropped, cleaned.skipped)
        return cleaned

    def note_losses(self, file: object, dropped: Mapping[str, int], skipped: Sequence[str]) -> None:
        if any(dropped.values()):
            self.note(Routine(f"{file}: lines dropped: {describe(dropped)}"))
        if skipped:
            self.note(f"{file}: {describe_skipped(skipped)}")


@dataclass(frozen=True)
class OpenTexts:
    """Cleaned texts by name, which `load_corpus` splits as it does those of the pipeline."""

    files: Mapping[str, File]
    spools: Mapping[str, Mapping[str, Spool]]
    spellings: Mapping[str, str]  # The language whose spelling each text was cleaned by, or nothing.
    cleaning: CleaningConfig
    split: SplitConfig

    def name(self, language: str) -> File:
        return self.files[language]

    def check_size(self, language: str, corpus: Corpus) -> None:
        """Refuse a text that could not fill the training split that the user asked for."""
        if corpus.unit != "file" and (size := len(corpus.splits["train"])) < self.split.train:
            fault = f"too small for {self.split.train:,} training sentences. Give {SPLIT} at most {size}"
            raise InputError(f"{self.files[language]}: {fault}")

    def parts(self, language: str) -> list[str]:
        return list(self.spools[language])

    def spool(self, language: str, part: str = "all") -> AbstractContextManager[Spool]:
        if part not in self.spools[language]:
            raise InputError(f"{self.files[language]} has its own splits, so it cannot be aligned")
        return nullcontext(self.spools[language][part])


@contextmanager
def open_texts(
    texts: Texts, reading: Reading, split: Sequence[int] | None = None, *, aligned: bool = False
) -> Iterator[OpenTexts]:
    """With `split`, the sizes of train, validation and test, a text is split as the pipeline would split it.

    Without it the sizes are chosen to fit the smallest text, and files that hold splits of their own are pooled.
    """
    files, cleaning = by_name(texts), default("corpus.cleaning", CleaningConfig)
    if len(reading.languages) not in (0, 1, len(files)):
        raise InputError(
            f"{LANGUAGE.name} is given {len(reading.languages)} times. Give it once, or once for each text"
        )
    spellings = dict(zip(files, cycle(reading.languages), strict=False))
    spools: dict[str, dict[str, Spool]] = {}
    with ExitStack() as stack:
        for name, file in files.items():
            parts = parts_of(file)
            every_file = [one for part in parts.values() for one in part]
            if name not in spellings:
                spellings[name] = name if isinstance(texts, Mapping) else _language_of(file, every_file[0], reading)
            spools[name] = {}
            for part, own in (parts if split else {"all": every_file}).items():
                opened = spooled(file, own, reading.encoding, cleaning, column=reading.column, language=spellings[name])
                spools[name][part] = spool = stack.enter_context(opened)
                reading.note_losses(file, spool.dropped, spool.skipped)
        if split:
            config = _given_split(split, aligned)
        else:
            config = _fitting_split({str(files[name]): own["all"] for name, own in spools.items()}, aligned)
        yield OpenTexts(files, spools, spellings, cleaning, config)


def _given_split(sizes: Sequence[int], aligned: bool) -> SplitConfig:
    if not (isinstance(sizes, Sequence) and len(sizes) == 3 and all(isinstance(size, Integral) for size in sizes)):
        raise InputError(
            f"{SPLIT.name} is {sizes!r}, but must be three numbers: training, validation and test sentences"
        )
    given: dict[str, Any] = dict(zip(["train", "validation", "test"], map(int, sizes), strict=True))
    given |= {"aligned": aligned, "allow_short": True}  # `check_size` refuses a short text, in this interface's words.
    with naming(SPLIT.name):
        return SplitConfig(**asdict(default("corpus.split", SplitConfig)) | given)


def _fitting_split(spools: Mapping[str, Spool], aligned: bool) -> SplitConfig:
    """A tenth of the smallest text for testing, and as much training text as all can match."""
    distinct = {name: len(np.unique(spool.texts[spool.kept])) for name, spool in spools.items()}
    smallest = min(distinct, key=distinct.__getitem__)
    if (size := distinct[smallest]) < MIN_SENTENCES:
        raise InputError(f"{smallest}: too small: a curve needs {MIN_SENTENCES} distinct sentences, and it has {size}")
    test, validation = min(size // 10, MAX_TEST_SENTENCES), min(size // 100, 100)
    # Aligned texts lose each line that any of them lacks, so they train on whatever is left.
    train = size - test - validation
    return SplitConfig(train, validation, test, allow_short=aligned, by_document=False, aligned=aligned, seed=0)


def by_name(texts: Texts) -> dict[str, File]:
    """A text with no name is named after its file, or by its whole path where two would share a name."""
    if isinstance(texts, Mapping):
        if not texts:
            raise InputError("no text is given")
        return {str(name): _file_of(text, str(name)) for name, text in texts.items()}
    if isinstance(texts, list | tuple | Iterator):
        texts = list(texts)
    if isinstance(texts, list) and _are_paths(texts):
        paths = list(dict.fromkeys(map(Path, texts)))
    elif isinstance(one := _file_of(texts, "text"), InMemory):
        return {one.name: one}
    else:
        paths = [one]
    stems = [_stem(path) for path in paths]
    return dict(zip(stems if len(set(stems)) == len(stems) and all(stems) else map(str, paths), paths, strict=True))


def _are_paths(items: Sequence[object]) -> bool:
    """Strings count as paths if each names a file, as those of `glob.glob` do."""
    is_file = os.path.isfile  # `Path.is_file` raises on a sentence that is too long for a name.
    return bool(items) and all(isinstance(x, os.PathLike) or (isinstance(x, str) and is_file(x)) for x in items)


def _file_of(text: object, name: str) -> File:
    if isinstance(text, InMemory):
        return text
    if isinstance(text, str | os.PathLike):
        if isinstance(text, str) and " " in text and not os.path.lexists(text):
            raise InputError(f"{text[:60]!r} does not exist. If it is a sentence and not a path, put it in a list")
        return Path(text)
    if not isinstance(text, Iterable) or isinstance(text, bytes | Mapping) or hasattr(text, "columns"):
        raise InputError(f"{name} is a {type(text).__name__}, but must be a path or a list of sentences")
    if _are_paths(sentences := list(text)):
        raise InputError(f"{name} is a list of files, but must be one path or a list of sentences")
    for number, sentence in enumerate(sentences, start=1):
        if not isinstance(sentence, str):
            raise InputError(f"sentence {number} of {name} is {sentence!r:.60}, but must be text")
    return InMemory(name, sentences)


def parts_of(text: File) -> Mapping[str, Sequence[File]]:
    """The files of each split, or of the one part `all`."""
    return {"all": [text]} if isinstance(text, InMemory) else source_at(text).parts


def _stem(path: Path) -> str:
    return re.sub(f"{SUFFIXES}$", "", path.name)


def _language_of(text: File, first: File, reading: Reading) -> str:
    """The language that a file is named after, if its spelling matters. The user is told."""
    if isinstance(text, InMemory) or isinstance(first, InMemory):
        return ""
    lines = (line.text for line in read_corpus(first, reading.encoding, reading.column, []))
    with naming(first):
        language, note = language_of_file(_stem(text), lines if first.is_file() else [])  # A pipe is read only once.
    if note:
        reading.note(Routine(f"{first}: {note}. To say otherwise, give {LANGUAGE}."))
    return language
