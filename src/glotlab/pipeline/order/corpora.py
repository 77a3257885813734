"""Store each language's cleaned splits under data/corpus, and read a treebank's trees back."""

import sys
import unicodedata
from collections.abc import Sequence
from dataclasses import asdict
from functools import cache, partial

import numpy as np
import regex

from glotlab.errors import naming
from glotlab.pipeline import paths
from glotlab.pipeline.files import require_file, sha256, write, write_json, write_lines
from glotlab.pipeline.work.code import SOURCE, imported_files
from glotlab.pipeline.work.store import WorkStore, project_root, work_key
from glotlab.text.cleaning import describe
from glotlab.text.corpus import Corpus, CorpusConfig, corpus_warnings, line_hashes, load_corpus
from glotlab.text.splitting import Hashes
from glotlab.text.treebank import Tree, format_tree, parse_trees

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
