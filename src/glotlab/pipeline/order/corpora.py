"""Store each language's cleaned splits under data/corpus, and read a treebank's trees back."""

import sys
from collections.abc import Sequence
from dataclasses import asdict

from glotlab.errors import naming
from glotlab.pipeline import paths
from glotlab.pipeline.files import require_file, write, write_json, write_lines
from glotlab.text.cleaning import describe
from glotlab.text.corpus import CorpusConfig, corpus_warnings, load_corpus
from glotlab.text.treebank import format_tree, parse_trees
from glotlab.text.trees import Tree


def prepare_corpus(language: str, config: CorpusConfig, languages: Sequence[str]) -> None:
    """Write the language's splits, a treebank's trees beside them, and an account of every line."""
    corpus = load_corpus(language, config, languages)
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
