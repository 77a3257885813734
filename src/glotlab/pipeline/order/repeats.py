"""Store the repeats' splits beside the study's own, from one reading of the corpus."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, replace

from glotlab.order.repeats import KEEPS_ITS_SPLITS, Splitter, corpus_size, redraw_corpus
from glotlab.pipeline import paths
from glotlab.pipeline.files import read_json, write, write_lines
from glotlab.pipeline.order.corpora import study_corpus
from glotlab.text.corpus import CorpusConfig, Spool
from glotlab.text.treebank import format_tree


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
