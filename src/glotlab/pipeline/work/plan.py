"""What `dvc repro` has yet to train. It repeats the steps before training in memory, and writes no output."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

import numpy as np

from glotlab.learners.pico.batches import plan_epochs
from glotlab.order.grid import plan
from glotlab.order.tables import permutation_tables
from glotlab.order.variants import Model
from glotlab.pipeline.compute.config import RunConfig
from glotlab.pipeline.compute.workers import find_gpus, workers
from glotlab.pipeline.fetch.download import DOWNLOADS, wanted_files
from glotlab.pipeline.schema import Params
from glotlab.pipeline.work.store import WorkStore, project_root
from glotlab.pipeline.work.training import Course, checkpoints_by_key
from glotlab.text.corpus import CorpusConfig, load_corpus
from glotlab.text.tokenizer import TokenizerConfig, encode, parse_tokenizer, shrink, train_tokenizer
from glotlab.text.tokens import Ints

SAMPLE = Path(__file__).parents[2] / "resources" / "europarl-sample"
TRIAL_SENTENCES = 5000
SCORING_COST = 0.4  # of a token, beside training on it


@dataclass(frozen=True)
class Work:
    """The missing models of one language and vocabulary."""

    models: int
    entries: int
    tokens: int  # that each trains on
    scored: int  # tokens of validation, over all of its evaluations
    bytes: int  # of each checkpoint
    lengths: Ints  # of some of its sentences


@dataclass(frozen=True)
class LanguagePlan:
    language: str
    models: int
    work: list[Work]
    guessed: bool  # from the embedded sample, since the text is not downloaded yet


def transformers_of(params: Params) -> list[Model]:
    models = plan(params.grid, params.tokenizer.vocab_size, params.subword, params.sweep, params.impossible)
    return [model for model in models if model.learner == "transformer"]


def plan_language(language: str, params: Params) -> LanguagePlan:
    if not (models := transformers_of(params)):
        return LanguagePlan(language, 0, [], guessed=False)
    corpus, guessed = _corpus_at_hand(language, params)
    own = (language if (SAMPLE / f"{language}.txt.gz").exists() else "en") if guessed else language
    splits = load_corpus(own, corpus, params.languages).splits
    sizes = {model.vocab_asked for model in models}
    largest = train_tokenizer(splits["train"], TokenizerConfig(max(sizes)))
    tokenizers = {size: shrink(largest, size).to_str() for size in sizes}

    @cache
    def lengths(size: int, split: str) -> Ints:
        found = encode(parse_tokenizer(tokenizers[size]), splits[split]).lengths
        return np.resize(found, getattr(params.corpus.split, split)) if guessed else found

    cleaning, config = corpus.cleaning, params.train
    tables = permutation_tables(
        language, models, cleaning.max_words, lambda size: max(int(lengths(size, split).max()) for split in splits)
    )
    by_model = {model: tables[model.variant] for model in models}
    course = Course(language, splits["train"], splits["validation"], cleaning, tokenizers, by_model, config)
    store, pulled = WorkStore(project_root()), dict(checkpoints_by_key())
    # Sizes that the corpus cannot fill have one tokenizer, and so one model.
    distinct = {key: model for model, key in course.keys.items()}
    missing = models if guessed else [m for key, m in distinct.items() if key not in pulled and not store.has(key)]
    work = []
    for size in sorted({model.vocab_asked for model in missing}):
        train, rng = lengths(size, "train"), np.random.default_rng(0)
        batches = plan_epochs(train, config, rng)
        entries = size if guessed else parse_tokenizer(tokenizers[size]).get_vocab_size()
        own_models = [model for model in missing if model.vocab_asked == size]
        work.append(
            Work(
                models=len(own_models),
                entries=entries,
                tokens=int((train[np.concatenate(batches)] + 1).sum()),
                scored=int((lengths(size, "validation") + 1).sum()) * min(config.evaluations, len(batches)),
                bytes=4 * config.model.parameters(entries) + len(tokenizers[size]) + len(by_model[own_models[0]]),
                lengths=rng.permutation(train)[:TRIAL_SENTENCES],
            )
        )
    return LanguagePlan(language, len(models), work, guessed)


def expected_seconds(plans: Sequence[LanguagePlan], params: Params) -> tuple[list[float], int]:
    """Each language's time in training, and the number of workers that it assumes."""
    gpus = find_gpus() if params.train.device != "cpu" else []
    count = params.run.count_with(gpus)
    # One trial for each size of vocabulary, to the nearest power of two.
    trials = {_octave(work): work for language in plans for work in language.work}
    with workers(RunConfig(1), "Timing", gpus=gpus) as pool:
        speeds = dict(zip(trials, pool.map(partial(_trial, params), trials.values()), strict=True))
    seconds = []
    for language in plans:
        busy = np.zeros(count)
        for work in language.work:
            for _ in range(work.models):  # each goes to the first worker that is free
                busy[busy.argmin()] += (work.tokens + SCORING_COST * work.scored) / speeds[_octave(work)]
        seconds.append(float(busy.max()))
    return seconds, count


def _octave(work: Work) -> int:
    return round(math.log2(work.entries))


def _trial(params: Params, work: Work) -> float:
    from glotlab.learners.pico.speed import tokens_per_second

    return tokens_per_second(params.train, work.entries, work.lengths)


def _corpus_at_hand(language: str, params: Params) -> tuple[CorpusConfig, bool]:
    """The study's corpus, or the embedded sample in place of a download that is still to come."""
    corpus = params.corpus
    if Path(corpus.path) != DOWNLOADS or (language in corpus.files and not corpus.split.aligned):
        return corpus, False
    needed = params.languages if corpus.split.aligned else [language]
    fetched = wanted_files(params.download, [name for name in needed if name not in corpus.files])
    if all((DOWNLOADS / f"{name}.zip").exists() for name in fetched):
        return corpus, False
    split = replace(corpus.split, train=1600, validation=50, test=200, allow_short=True, aligned=False)
    return replace(corpus, path=str(SAMPLE), files={}, encoding="utf-8", split=split), True
