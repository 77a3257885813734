"""From the texts that a user passes to the word-order functions to cleaned, split and tokenized languages.

A text is a file, a folder, or sentences in memory. `TextReader.read` cleans a whole text, and `prepare_languages` also
splits it and trains its tokenizer, as the first stages of the pipeline do.
"""

import hashlib
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import cycle
from numbers import Integral
from pathlib import Path

import numpy as np

from glotlab.api.choices import Perturbation, choose_cleaning, own_rules
from glotlab.errors import InputError, naming
from glotlab.messages import Option, Routine
from glotlab.order.learning import LanguageData, language_data
from glotlab.order.repeats import redraw_corpus
from glotlab.order.rules import tree_rule
from glotlab.pipeline.own_rules import all_sentences, load_rule
from glotlab.pipeline.params import default
from glotlab.text.cleaning import ONLY_MARKUP, CleaningConfig, describe, describe_skipped
from glotlab.text.corpus import (
    CleanedFile,
    Corpus,
    Spool,
    clean_file,
    corpus_warnings,
    load_corpus,
    only_parsed,
    spooled,
)
from glotlab.text.documents import COMMON_DOCUMENTS, LanguageFiles, Selection, common_documents, describe_common
from glotlab.text.folders import SUFFIXES, check_splits, source_at
from glotlab.text.lines import COLUMN, NO_CELL, UNDECODABLE, is_text_encoding
from glotlab.text.reading import File, InMemory, read_corpus
from glotlab.text.splitting import SplitConfig, has_documents
from glotlab.text.treebank import Tree
from glotlab.text.words import INNER_SPACE, language_of_file

Text = str | os.PathLike[str] | Iterable[str]  # A path, or sentences.
Texts = Text | Iterable[os.PathLike[str]] | Mapping[str, Text]
Note = Callable[[str], None]

ALIGNED = Option("--aligned", "aligned")
ENCODING = Option("--encoding", "encoding")
LANGUAGE = Option("--language", "language")
SPLIT = Option("--split", "split")
MIN_SENTENCES = 100
MAX_TEST_SENTENCES = 5000


class CleanedSentences(tuple[str, ...]):
    """Cleaned sentences with their trees, so that a model's test split can be passed to `score` as a treebank."""

    trees: Sequence[Tree]
    cleaning: CleaningConfig

    @classmethod
    def of(cls, sentences: Iterable[str], trees: Sequence[Tree], cleaning: CleaningConfig) -> "CleanedSentences":
        made = cls(sentences)
        made.trees, made.cleaning = trees, cleaning
        return made


@dataclass(frozen=True)
class TextReader:
    """Reads the user's texts with one set of options, and passes its notes and warnings to `note`."""

    note: Note
    languages: Sequence[str] = ()  # Those whose spelling cleaning follows: none, one for all texts, or one for each.
    encoding: str = "utf-8"
    column: str | None = None
    cleaning: CleaningConfig = field(default_factory=choose_cleaning)  # That of the texts that it splits.
    markers: Sequence[str] = ()  # A model's markers, which cleaning leaves in a text that is to be scored.

    def __post_init__(self) -> None:
        if self.column is not None:
            object.__setattr__(self, "column", str(self.column))  # A column's number may be given as one.
        if not is_text_encoding(self.encoding):
            raise InputError(
                f"{ENCODING.name} is {self.encoding!r}, but must be a text encoding, such as utf-8 or cp1252"
            )

    def read(self, text: Text | File, cleaning: CleaningConfig, language: str, *, is_copy: bool = False) -> CleanedFile:
        """Clean a whole text by the spelling of `language`, without splitting it. A table's copy may be plain text."""
        if isinstance(text, CleanedSentences) and text.cleaning == cleaning:
            return CleanedFile(
                dict(enumerate(text, 1)), dict(enumerate(text.trees, 1)), {}, [], cleaning=cleaning, spelling=language
            )
        file = _file_of(text, "the text")
        cleaned = clean_file(
            file,
            self.encoding,
            cleaning,
            column=self.column,
            column_is_shared=is_copy,
            language=language,
            markers=self.markers,
        )
        self.note_losses(file, cleaned)
        return cleaned

    def parts(self, text: File) -> Mapping[str, Sequence[File]]:
        """`parts_of` the text, once its splits are known to be of one language."""
        if isinstance(text, Path):
            check_splits(source_at(text).parts, self.encoding, self.column)
        return parts_of(text)

    def read_as_written(self, text: Text | File, *, with_trees: bool = False) -> CleanedFile:
        """Read a text with no cleaning but of white space. A treebank gives its running text, or its trees' words."""
        file, read = _file_of(text, "the text"), CleanedFile({}, {}, {"markup": 0, "empty": 0}, [])
        with naming(file):
            for number, line in enumerate(read_corpus(file, self.encoding, self.column, read.skipped), start=1):
                if UNDECODABLE in line.text:
                    raise InputError(f"sentence {number:,} does not decode. Give {ENCODING} the file's own encoding")
                if line.is_whole_line and self.column not in (None, "1"):
                    raise InputError(f"{COLUMN.name} finds no table in it. Leave that out to read whole lines")
                words = line.text.replace(NO_CELL, "").split()
                if line.tree and with_trees:
                    read.trees[number] = line.tree.with_forms([INNER_SPACE.join(x.split()) for x in line.tree.forms])
                    words = list(read.trees[number].forms)
                if words and not ONLY_MARKUP.fullmatch(line.text):
                    read.sentences[number] = " ".join(words)
                else:
                    read.dropped["markup" if words else "empty"] += 1
                    read.trees.pop(number, None)
            if not read.sentences:
                raise InputError("the file is empty")
        self.note_losses(file, read := replace(read, blank=read.dropped["empty"]))
        return read

    def note_losses(self, file: object, cleaned: CleanedFile | Spool) -> None:
        """Dropping a blank line is routine, and dropping any other gets a warning."""
        if count := sum(cleaned.dropped.values()):
            note = f"{file}: lines dropped: {describe(cleaned.dropped)}"
            self.note(note if count > cleaned.blank else Routine(note))
        if cleaned.skipped:
            self.note(f"{file}: {describe_skipped(cleaned.skipped)}")
        for note in cleaned.notes:
            self.note_about(str(file), note)

    def note_about(self, name: str, note: str) -> None:
        """Put a text's name before a note, which stays routine if it was."""
        self.note(type(note)(f"{name}: {note}"))

    def language_in_name(self, text: Text | File) -> str:
        """The language that a file or a folder is named after, if it has spelling rules of its own. A note says so."""
        if not (isinstance(text, str | os.PathLike) and os.path.exists(text)):  # noqa: PTH110
            return ""
        first = next(iter(source_at(path := Path(text)).parts.values()))[0]
        lines = (line.text for line in read_corpus(first, self.encoding, self.column, []))
        with naming(first):
            language, note = language_of_file(_stem(path), lines if first.is_file() else [])  # A pipe is read once.
        if note:
            self.note(Routine(f"{first}: {note}. To say otherwise, give {LANGUAGE}."))
        return language


@dataclass(frozen=True)
class OpenTexts:
    """Cleaned texts by name. It follows the `Corpora` protocol, so `load_corpus` splits them as in the pipeline."""

    files: Mapping[str, File]
    spools: Mapping[str, Mapping[str, Spool]]
    spellings: Mapping[str, str]  # The language whose spelling each text was cleaned by. It may be empty.
    cleaning: CleaningConfig
    split: SplitConfig
    selections: Mapping[str, Selection]  # What the spools have of each text, if it is only the common documents.
    clean: Callable[[str, str, Selection | None], AbstractContextManager[Spool]]  # It reads a part of a text anew.

    def name(self, language: str) -> File:
        return self.files[language]

    def corpus(self, language: str, split: SplitConfig) -> Corpus:
        return load_corpus(language, replace(self, split=split), list(self.files), only=self.selections.get(language))

    def check_size(self, language: str, corpus: Corpus) -> None:
        """Refuse a text that could not fill the training split that the user asked for."""
        if corpus.unit != "file" and (size := len(corpus.splits["train"])) < self.split.train:
            fault = f"too small for {self.split.train:,} training sentences. Give {SPLIT} at most {size}"
            raise InputError(f"{self.files[language]}: {fault}")

    def parts(self, language: str) -> list[str]:
        return list(self.spools[language])

    def spool(self, language: str, part: str = "all", only: Selection | None = None) -> AbstractContextManager[Spool]:
        if part not in self.spools[language]:
            raise InputError(f"{self.files[language]} has its own splits, so it cannot be aligned")
        is_open = only is self.selections.get(language)  # A reordered copy is checked against the whole text.
        return nullcontext(self.spools[language][part]) if is_open else self.clean(language, part, only)


def key_of_draws(sentences: Sequence[str]) -> str:
    """A key for a text's random orders. It comes from the sentences, so that no two languages share their draws."""
    return hashlib.sha256("\n".join(sentences).encode()).hexdigest()[:12]


def prepare_languages(
    texts: Texts,
    reader: TextReader,
    vocab_size: int,
    perturbations: Mapping[str, Perturbation],
    split: Sequence[int] | None = None,
    *,
    aligned: bool = False,
    common_documents: bool = False,
    keyed_by_name: bool = False,
    prefix_space: bool = True,
    end_token: bool = True,
) -> Iterator[tuple[str, LanguageData]]:
    """Yield each text's name and its data. Repeats can redraw a text's split only until the iteration ends.

    With `split` or `keyed_by_name`, random draws are keyed by the language, as in the pipeline. Otherwise they are
    keyed by the test sentences, so that languages share no draw and renaming a file changes nothing.
    """
    usable = only_parsed if any(map(tree_rule, perturbations)) else lambda corpus: corpus
    with _open_texts(texts, reader, split, aligned=aligned, common=common_documents) as opened:

        def redraw(name: str, config: SplitConfig) -> Corpus:
            """A repeat that holds out larger documents may have less training text than `split` asks for."""
            corpus = opened.corpus(name, config)
            if split and (size := len(corpus.splits["train"])) < config.train:
                reader.note(f"{name} has only {size:,} training sentences with seed {config.seed}")
            return usable(corpus)

        for name, spelling in opened.spellings.items():
            corpus = opened.corpus(name, opened.split)
            if split:
                opened.check_size(name, corpus)
            for warning in corpus_warnings(corpus):
                reader.note(f"{name} {warning}")
            if split or keyed_by_name:
                key = spelling if spelling and len(opened.files) == 1 else name
            else:
                key = key_of_draws(corpus.splits["test"])
            read_copy = partial(reader.read, cleaning=opened.cleaning, language=spelling, is_copy=True)
            load = partial(load_rule, language=name, original=partial(all_sentences, opened, name), read=read_copy)
            data = language_data(
                key,
                usable(corpus),
                opened.cleaning,
                [vocab_size],
                spelling=spelling,
                prefix_space=prefix_space,
                end_token=end_token,
                redraw=partial(redraw_corpus, partial(redraw, name), opened.split),
                rules=own_rules(perturbations, load),
                note=partial(reader.note_about, name),
            )
            yield name, data


@contextmanager
def _open_texts(
    texts: Texts, reader: TextReader, split: Sequence[int] | None = None, *, aligned: bool = False, common: bool = False
) -> Iterator[OpenTexts]:
    """Clean the texts into temporary files, and choose the sizes of their splits.

    `split` has the sizes of train, validation and test. Without it, they are chosen to fit the smallest text.
    """
    files, cleaning = by_name(texts), reader.cleaning
    if len(reader.languages) not in (0, 1, len(files)):
        raise InputError(f"{LANGUAGE.name} is given {len(reader.languages)} times. Give it once, or once for each text")
    spellings = dict(zip(files, cycle(reader.languages), strict=False))
    if aligned and common:
        raise InputError(f"give either {ALIGNED.name} or {COMMON_DOCUMENTS.name}: aligned lines are common already")
    selections = _common_documents(files, reader) if common else {}

    def clean(name: str, part: str, only: Selection | None) -> AbstractContextManager[Spool]:
        return spooled(
            files[name],
            parts_of(files[name])[part],
            reader.encoding,
            cleaning,
            column=reader.column,
            column_is_shared=len(files) > 1,
            language=spellings[name],
            only=only,
        )

    spools: dict[str, dict[str, Spool]] = {}
    with ExitStack() as stack:
        for name, file in files.items():
            parts = reader.parts(file)
            if name not in spellings:
                spellings[name] = name if isinstance(texts, Mapping) else reader.language_in_name(file)
            spools[name] = {}
            for part in parts:
                spools[name][part] = spool = stack.enter_context(clean(name, part, only := selections.get(name)))
                reader.note_losses(file if part == "all" else f"{file}, {part} split", spool)
                if only:
                    reader.note_about(name, Routine(f"{describe_common(len(only.documents), len(spool.kept))}."))
        # `check_size` refuses a short text instead, with a message that names `split` and not a key of params.yaml.
        config = replace(
            default("corpus.split", SplitConfig), aligned=aligned, common_documents=common, allow_short=True
        )
        opened = OpenTexts(files, spools, spellings, cleaning, config, selections, clean)
        yield replace(opened, split=_given_split(split, config)) if split else _with_fitting_split(opened, reader.note)


def _common_documents(files: Mapping[str, File], reader: TextReader) -> dict[str, Selection]:
    texts = {}
    for name, file in files.items():
        if isinstance(file, InMemory):
            raise InputError(f"{name} is a list of sentences, so {COMMON_DOCUMENTS.name} finds no documents in it")
        texts[name] = LanguageFiles(source_at(file), reader.encoding, reader.column)
    return common_documents(texts)


def _given_split(sizes: Sequence[int], config: SplitConfig) -> SplitConfig:
    if not (isinstance(sizes, Sequence) and len(sizes) == 3 and all(isinstance(size, Integral) for size in sizes)):
        raise InputError(
            f"{SPLIT.name} is {sizes!r}, but must be three numbers: training, validation and test sentences"
        )
    with naming(SPLIT.name):
        return replace(config, train=int(sizes[0]), validation=int(sizes[1]), test=int(sizes[2]))


def _with_fitting_split(opened: OpenTexts, note: Note) -> OpenTexts:
    """Choose the split sizes that every text can fill.

    The test split is a tenth of the smallest text that has no splits of its own. The training split is as large as
    the text with the fewest sentences left allows.
    """
    sizes = {
        name: len(np.unique(np.concatenate([spool.texts[spool.kept] for spool in parts.values()])))
        for name, parts in opened.spools.items()
    }
    if (size := sizes[smallest := min(sizes, key=sizes.__getitem__)]) < MIN_SENTENCES:
        fault = f"too small: a curve needs {MIN_SENTENCES} distinct sentences, and it has {size}"
        raise InputError(f"{opened.files[smallest]}: {fault}")
    config, spools = replace(opened.split, train=sys.maxsize), dict(opened.spools)
    if drawn := [name for name, parts in spools.items() if "all" in parts]:
        size = min(sizes[name] for name in drawn)
        config = replace(config, validation=min(size // 100, 100), test=min(size // 10, MAX_TEST_SENTENCES))

    available = []  # The training sentences that each text can give.
    for name, parts in opened.spools.items():
        if name in drawn:
            held_out = config.test + config.validation
            spool, wasted = parts["all"], 0
            if not config.aligned:
                spool, wasted = _with_small_documents_held_out(spool, held_out)
            if has_documents(parts["all"].documents[spool.kept]) and not has_documents(spool.documents[spool.kept]):
                note(
                    f"{opened.files[name]}: a few documents are nearly all of the text, so sentences are held out in "
                    "place of documents. Test sentences may then resemble those of training."
                )
            spools[name] = {"all": spool}
            available.append(sizes[name] - held_out - wasted)
        else:
            available.append(len(opened.corpus(name, config).splits["train"]))
    # Aligned texts lose each line that any of them lacks, so they train on whatever is left.
    return replace(opened, spools=spools, split=replace(config, train=min(available)))


def _with_small_documents_held_out(spool: Spool, held_out: int) -> tuple[Spool, int]:
    """Reserve the large documents for training. Also return the most sentences that any seed's split can waste.

    The last document drawn for a held-out split overfills it, and its remaining sentences are used nowhere. So a
    document of over a tenth of the text is never held out. If the smaller ones cannot fill the held-out splits, the
    text is split by sentence instead.
    """
    if not has_documents(spool.documents[spool.kept]):
        return spool, 0
    _, first = np.unique(spool.texts[spool.kept], return_index=True)
    documents, sizes = np.unique(spool.documents[spool.kept[first]], return_counts=True)
    is_small = sizes <= len(first) / 10
    wasted = 2 * (int(sizes[is_small].max(initial=1)) - 1)
    if sizes[is_small].sum() < held_out + wasted:
        return replace(spool, documents=np.zeros_like(spool.documents)), 0
    return replace(spool, for_training=tuple(documents[~is_small].tolist())), wasted


def by_name(texts: Texts) -> dict[str, File]:
    """The texts by name. A file's name is its stem, or its whole path if two files share a stem."""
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
