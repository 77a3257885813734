"""Store each language's cleaned splits under data/corpus, and read a treebank's trees back."""

import sys
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import asdict, dataclass, replace
from functools import cache, partial
from pathlib import Path

import numpy as np
import regex

from glotlab.errors import naming
from glotlab.order.repeats import KEEPS_ITS_SPLITS, Splitter, corpus_size, redraw_corpus
from glotlab.order.rules import COPY, Rule, copy_rule
from glotlab.order.variants import ModelSpec
from glotlab.pipeline import paths
from glotlab.pipeline.code import SOURCE, imported_files
from glotlab.pipeline.files import read_json, require_file, sha256, write, write_json, write_lines
from glotlab.pipeline.store import WorkStore, project_root, work_key
from glotlab.text.cleaning import describe
from glotlab.text.corpus import (
    CleanedFile,
    Corpora,
    Corpus,
    CorpusConfig,
    Spool,
    clean_file,
    corpus_warnings,
    line_hashes,
    load_corpus,
)
from glotlab.text.reading import find_source, source_at
from glotlab.text.splitting import Hashes
from glotlab.text.treebank import Tree, format_tree, parse_trees
from glotlab.usercode import UserCode

LINE_HASHES = "lines.u64"


def study_corpus(language: str, config: CorpusConfig, languages: Sequence[str]) -> Corpus:
    """Aligned splits need every language's cleaned lines, so the work store keeps their hashes for the next one."""
    return load_corpus(language, config, languages, partial(_kept_line_hashes, config=config))


def prepare_corpus(language: str, config: CorpusConfig, languages: Sequence[str]) -> None:
    """Write the language's splits, a treebank's trees beside them, and an account of every line."""
    corpus = study_corpus(language, config, languages)
    for name, sentences in corpus.splits.items():
        write_lines(paths.split(language, name), sentences)
    for name, trees in corpus.trees.items():
        write(paths.trees(language, name), (format_tree(tree).encode() for tree in trees))

    kept = {name: len(sentences) for name, sentences in corpus.splits.items()}
    lines = sum(kept.values()) + sum(corpus.dropped.values())
    counts = {"lines": lines, "kept": kept, "dropped": corpus.dropped, "split_by": corpus.unit}
    faults = {"skipped_documents": corpus.skipped, "untranslated": corpus.untranslated}
    write_json(paths.counts(language), counts | faults | {"cleaning": asdict(config.cleaning)})

    summary = f"kept {sum(kept.values()):,} of {lines:,} lines, split by {corpus.unit}"
    print(f"{language}: {summary}; dropped {describe(corpus.dropped)}", file=sys.stderr)
    if corpus.unit != "file" and kept["train"] < config.split.train:
        print(f"warning: {language} has only {kept['train']:,} training sentences", file=sys.stderr)
    for warning in corpus_warnings(corpus):
        print(f"warning: {language} {warning}", file=sys.stderr)


def read_trees(language: str, split: str) -> list[Tree] | None:
    """A tree for each sentence of a stored split, or None if the language's text is not a treebank."""
    require_file(paths.split(language, split))
    if not (path := paths.trees(language, split)).exists():
        return None
    with naming(path), path.open(encoding="utf-8", newline="\n") as lines:
        return list(parse_trees(lines))


def _kept_line_hashes(language: str, config: CorpusConfig) -> Hashes:
    key = work_key(
        lines={part: list(map(sha256, files)) for part, files in config.source(language).parts.items()},
        suffixes=config.name(language).suffixes,
        reading=[config.language_of(language), config.encoding_of(language), config.column_of(language), config.verses],
        cleaning=asdict(config.cleaning),
        code=_cleaning_code(),
    )
    if not (store := WorkStore(project_root())).has(key):
        store.put(key, {LINE_HASHES: line_hashes(language, config).astype("<u8").tobytes()})
    return np.frombuffer(store.read(key, LINE_HASHES), "<u8")


@cache
def _cleaning_code() -> list[str]:
    """Unlike a model, line hashes are cheap to make again, so any edit to the code that reads text replaces them."""
    files = sorted(imported_files(SOURCE / "glotlab/text/corpus.py"))
    return [*map(sha256, files), unicodedata.unidata_version, regex.__version__]


@dataclass(frozen=True, kw_only=True)
class _ReadOnce(CorpusConfig):
    language: str
    spools: dict[str, Spool]  # This language's, by part.
    stack: ExitStack

    def spool(self, language: str, part: str = "all") -> AbstractContextManager[Spool]:
        if language != self.language:
            return super().spool(language, part)
        if part not in self.spools:
            self.spools[part] = self.stack.enter_context(super().spool(language, part))
        return nullcontext(self.spools[part])


@contextmanager
def reading_once(config: CorpusConfig, language: str) -> Iterator[CorpusConfig]:
    """The same corpus, from which this language's splits can be drawn several times while it is cleaned once."""
    with ExitStack() as stack:
        yield _ReadOnce(**vars(config), language=language, spools={}, stack=stack)


def splitter(language: str, config: CorpusConfig, languages: Sequence[str]) -> Splitter:
    return lambda split: study_corpus(language, replace(config, split=split), languages)


def is_redrawn(language: str) -> bool:
    """A corpus that comes with its own splits keeps them in every repeat."""
    return bool(read_json(paths.counts(language))["split_by"] != "file")


def read_corpus_size(language: str) -> int:
    counts = read_json(paths.counts(language))
    return corpus_size(sum(counts["kept"].values()), counts["dropped"])


def write_repeats(language: str, config: CorpusConfig, languages: Sequence[str], repeats: Sequence[int]) -> None:
    if repeats and not is_redrawn(language):
        print(f"warning: {language} {KEEPS_ITS_SPLITS}. To have them redrawn, join its files into one", file=sys.stderr)
        return
    for repeat in repeats:
        corpus = redraw_corpus(splitter(language, config, languages), config.split, repeat)
        for name, sentences in corpus.splits.items():
            write_lines(paths.split(language, paths.of_repeat(name, repeat)), sentences)
        for name, trees in corpus.trees.items():
            write(paths.trees(language, paths.of_repeat(name, repeat)), (format_tree(tree).encode() for tree in trees))
        if (size := len(corpus.splits["train"])) < config.split.train and not config.split.allow_short:
            print(f"warning: {language} has only {size:,} training sentences with seed {repeat}", file=sys.stderr)


def load_rule(
    given: str, language: str, original: Callable[[], list[str]], read: Callable[[Path], CleanedFile]
) -> Rule:
    """`original` returns the corpus's cleaned sentences, and `read` cleans a file alike. Only a copy needs them.

    A copy is a file or a folder laid out as the original is, or a folder that has one such for each language.
    """
    if not given.startswith(COPY):
        return UserCode.read(given).load()
    path = Path(given.removeprefix(COPY))
    with naming(given):
        by_language = (
            language and path.is_dir() and any(entry.name.split(".")[0] == language for entry in path.iterdir())
        )
        source = find_source(path, language) if by_language else source_at(path)
        copy = [
            (f"sentence {number:,} of {file}", sentence)
            for part in source.parts.values()
            for file in part
            for number, sentence in read(file).sentences.items()
        ]
        return copy_rule(original(), copy)


def study_rules(
    language: str, models: Sequence[ModelSpec], own: Mapping[str, str], corpus: CorpusConfig
) -> dict[str, Rule]:
    """The user's rules that these models need. `own` is what `own_perturbations` returns."""

    def read(file: Path) -> CleanedFile:
        encoding, column = corpus.encoding_of(language), corpus.column_of(language)
        return clean_file(file, encoding, corpus.cleaning, column=column, language=corpus.language_of(language))

    needed = own.keys() & {model.variant.perturbation for model in models}
    return {name: load_rule(own[name], language, partial(all_sentences, corpus, language), read) for name in needed}


def all_sentences(corpora: Corpora, language: str) -> list[str]:
    """Every sentence that cleaning keeps, in the order of the files."""
    sentences = []
    for part in corpora.parts(language):
        with corpora.spool(language, part) as spool:
            sentences += spool.fetch(spool.kept)
    return sentences
