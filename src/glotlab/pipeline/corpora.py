"""The stages `corpus` and `tokenizer`: write each language's splits and tokenizers under data/, and read them back."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import NamedTuple

from glotlab.errors import naming
from glotlab.messages import Interface, label_of, using
from glotlab.order.repeats import KEEPS_ITS_SPLITS, corpus_size, redraw_corpus
from glotlab.pipeline import paths
from glotlab.pipeline.executors import RunConfig, workers
from glotlab.pipeline.files import read_json, read_sentences, require_file, write, write_json, write_lines
from glotlab.text.cleaning import describe
from glotlab.text.corpus import Corpus, CorpusConfig, Spool, corpus_warnings, line_hashes, load_corpus, only_parsed
from glotlab.text.documents import LanguageFiles, Selection, common_documents, describe_common
from glotlab.text.splitting import Hashes, SplitConfig
from glotlab.text.tokens import parse_tokenizer, train_tokenizers
from glotlab.text.treebank import Tree, format_tree, parse_trees

SPLITS = ("train", "validation", "test")


class Alignment(NamedTuple):
    """What each language's splits need to know of the other languages. By default it is nothing."""

    lines: Mapping[str, Hashes] = {}  # For aligned splits, the hashes of every language's cleaned lines.
    documents: Mapping[str, Selection] = {}  # With `common_documents`, what to read of each language.


@using(Interface.PARAMS)
def read_alignment(config: CorpusConfig, languages: Sequence[str], run: RunConfig) -> Alignment:
    """Go through all languages once, up front, if the splits of each depend on the others."""
    if not (languages and config.split.depends_on_others):
        return Alignment()
    with workers(run, "Comparing the texts", fork=True) as pool:
        if config.split.aligned:
            return Alignment(dict(zip(languages, pool.map(partial(_line_hashes, config), languages), strict=True)))
        texts = {
            one: LanguageFiles(config.source(one), config.encoding_of(one), config.column_of(one)) for one in languages
        }
        return Alignment(documents=common_documents(texts, pool.map))


@using(Interface.PARAMS)
def _line_hashes(config: CorpusConfig, language: str) -> Hashes:
    return line_hashes(language, config)


def split_language(language: str, config: CorpusConfig, alignment: Alignment, split: SplitConfig) -> Corpus:
    """Clean the language's text, and draw these splits from it."""
    lines, only = alignment.lines, alignment.documents.get(language)
    return load_corpus(language, replace(config, split=split), list(lines), lines.__getitem__, only)


def write_corpora(
    config: CorpusConfig, languages: Sequence[str], repeats: Sequence[int], run: RunConfig, *, needs_trees: bool = False
) -> None:
    """Write the splits of each language and each repeat, with a language to a worker."""
    write_one = partial(_write_corpus, config, read_alignment(config, languages, run), repeats, needs_trees)
    with workers(run, "Cleaning and splitting", fork=True) as pool:
        remarks = list(pool.map(write_one, languages))
    for lines in remarks:
        print(*lines, sep="\n", file=sys.stderr)


def _write_corpus(
    config: CorpusConfig, alignment: Alignment, repeats: Sequence[int], needs_trees: bool, language: str
) -> list[str]:
    """Write one language's splits and an account of every line. Returns the lines to print."""
    with cleaning_once(config) as config:
        draw = partial(split_language, language, config, alignment)
        corpus, usable = draw(config.split), only_parsed if needs_trees else lambda corpus: corpus
        warnings = list(corpus_warnings(corpus))
        if corpus.unit != "file" and (size := len(corpus.splits["train"])) < config.split.train:
            short = config.split.train - size
            warnings.append(f"has only {size:,} training sentences, {short:,} short of corpus.split.train")
        notes = corpus.notes
        _write_splits(language, corpus := usable(corpus), repeat=0)
        kept = {name: len(sentences) for name, sentences in corpus.splits.items()}
        lines = sum(kept.values()) + sum(corpus.dropped.values())
        counts = {"lines": lines, "kept": kept, "dropped": corpus.dropped, "split_by": corpus.unit}
        faults = {"skipped_documents": corpus.skipped, "untranslated": corpus.untranslated, "notes": notes}
        summary = f"kept {sum(kept.values()):,} of {lines:,} lines, split by {corpus.unit}"
        summaries = [f"{summary}; dropped {describe(corpus.dropped)}"]
        if only := alignment.documents.get(language):
            with config.spool(language, only=only) as spool:
                counts["common"] = common = {"documents": len(only.documents), "sentences": len(spool.kept)}
            summaries.insert(0, describe_common(**common))
        write_json(paths.counts(language), counts | faults | {"cleaning": asdict(config.cleaning)})

        if repeats and corpus.unit == "file":
            warnings.append(f"{KEEPS_ITS_SPLITS}. To have them redrawn, join its files into one")
            repeats = ()
        for repeat in repeats:
            _write_splits(language, usable(corpus := redraw_corpus(draw, config.split, repeat)), repeat)
            if (size := len(corpus.splits["train"])) < config.split.train and not config.split.allow_short:
                warnings.append(f"has only {size:,} training sentences with seed {repeat}")
    notes = [f"{label_of(note)}: {language}: {note}" for note in notes]
    return [
        *(f"{language}: {summary}" for summary in summaries),
        *notes,
        *(f"warning: {language} {warning}" for warning in warnings),
    ]


def _write_splits(language: str, corpus: Corpus, repeat: int) -> None:
    for name, sentences in corpus.splits.items():
        write_lines(paths.split(language, paths.of_repeat(name, repeat)), sentences)
    for name, trees in corpus.trees.items():
        write(paths.trees(language, paths.of_repeat(name, repeat)), (format_tree(tree).encode() for tree in trees))


@dataclass(frozen=True, kw_only=True)
class _CleanedOnce(CorpusConfig):
    """A corpus that keeps its cleaned lines until `stack` closes."""

    spools: dict[tuple[str, str], Spool]  # By language and part. `only` must be the same in every call.
    stack: ExitStack

    def spool(self, language: str, part: str = "all", only: Selection | None = None) -> AbstractContextManager[Spool]:
        if (language, part) not in self.spools:
            self.spools[language, part] = self.stack.enter_context(super().spool(language, part, only))
        return nullcontext(self.spools[language, part])


@contextmanager
def cleaning_once(config: CorpusConfig) -> Iterator[CorpusConfig]:
    """The same corpus, from which a language's splits can be drawn several times while it is cleaned once."""
    with ExitStack() as stack:
        yield _CleanedOnce(**vars(config), spools={}, stack=stack)


def write_tokenizers(
    languages: Sequence[str], sizes: Mapping[int, Sequence[int]], run: RunConfig, *, prefix_space: bool
) -> None:
    """Train tokenizers on each training split. `sizes` has the vocabulary sizes that each repeat needs."""
    splits = [(language, repeat) for language in languages for repeat in sizes if not repeat or is_redrawn(language)]
    with workers(run, "Training tokenizers", fork=True) as pool:
        running = {split: pool.submit(_write_tokenizers, *split, sizes[split[1]], prefix_space) for split in splits}
        reached = {split: future.result() for split, future in running.items()}
    for language in languages:
        if (size := reached[language, 0]) < max(sizes[0]):
            print(f"warning: {language} fills only {size:,} of {max(sizes[0]):,} entries", file=sys.stderr)


def _write_tokenizers(language: str, repeat: int, sizes: Sequence[int], prefix_space: bool) -> int:
    """Returns the size that the largest one reached."""
    sentences = read_sentences(paths.split(language, paths.of_repeat("train", repeat)))
    tokenizers = train_tokenizers(sentences, sizes, prefix_space=prefix_space)
    for size, tokenizer in tokenizers.items():
        write(paths.tokenizer(language, size, repeat), tokenizer)
    return int(parse_tokenizer(tokenizers[max(sizes)]).get_vocab_size())


def read_corpus(language: str, repeat: int = 0) -> Corpus:
    """The stored splits of the study or of a repeat. The counts of dropped lines are always those of the study's."""
    counts, names = read_json(paths.counts(language)), {name: paths.of_repeat(name, repeat) for name in SPLITS}
    splits = {name: read_sentences(paths.split(language, stored)) for name, stored in names.items()}
    trees = {name: own for name, stored in names.items() if (own := read_trees(language, stored))}
    return Corpus(counts["split_by"], splits, counts["dropped"], trees)


def read_trees(language: str, split: str) -> list[Tree] | None:
    """A tree for each sentence of a stored split, or None if the language's text is not a treebank."""
    require_file(paths.split(language, split))
    if not (path := paths.trees(language, split)).exists():
        return None
    with naming(path), path.open(encoding="utf-8", newline="\n") as lines:
        return list(parse_trees(lines))


def is_redrawn(language: str) -> bool:
    """Whether repeats have splits of their own. A corpus that comes with its splits keeps them in every repeat."""
    return bool(read_json(paths.counts(language))["split_by"] != "file")


def read_corpus_size(language: str) -> int:
    counts = read_json(paths.counts(language))
    return corpus_size(sum(counts["kept"].values()), counts["dropped"])
