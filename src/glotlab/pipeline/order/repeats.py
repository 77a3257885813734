"""Store the repeats' splits beside the study's own, from one reading of the corpus."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass

from glotlab.order.repeats import KEEPS_ITS_SPLITS, corpus_size, redraw_corpus
from glotlab.pipeline import paths
from glotlab.pipeline.files import read_json, write, write_lines
from glotlab.text.corpus import CorpusConfig
from glotlab.text.spool import Spool
from glotlab.text.treebank import format_tree


@dataclass(frozen=True, kw_only=True)
class _ReadOnce(CorpusConfig):
    language: str
    spools: dict[tuple[str, str], Spool]
    stack: ExitStack

    def spool(self, language: str, part: str = "all") -> AbstractContextManager[Spool]:
        """An aligned split needs only the hashes of the other languages, so their temporary files are not kept."""
        if (language, part) not in self.spools:
            with ExitStack() as briefly:
                stack = self.stack if language == self.language else briefly
                self.spools[language, part] = stack.enter_context(super().spool(language, part))
        return nullcontext(self.spools[language, part])


@contextmanager
def reading_once(config: CorpusConfig, language: str) -> Iterator[CorpusConfig]:
    """The same corpus, from which this language's splits can be drawn several times with no file cleaned twice."""
    with ExitStack() as stack:
        yield _ReadOnce(**vars(config), language=language, spools={}, stack=stack)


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
        corpus = redraw_corpus(language, config, languages, repeat)
        for name, sentences in corpus.splits.items():
            write_lines(paths.split(language, paths.of_repeat(name, repeat)), sentences)
        for name, trees in corpus.trees.items():
            write(paths.trees(language, paths.of_repeat(name, repeat)), (format_tree(tree).encode() for tree in trees))
        if (size := len(corpus.splits["train"])) < config.split.train and not config.split.allow_short:
            print(f"warning: {language} has only {size:,} training sentences with seed {repeat}", file=sys.stderr)
