"""What `dvc repro` has yet to train. The steps before training are repeated in memory, and no output is written."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from glotlab.arrays import Ints
from glotlab.learners.devices import find_gpus
from glotlab.learners.protocol import Checkpointed, Cost, Learner
from glotlab.order.grid import own_perturbations, rung_data
from glotlab.order.learning import LanguageData, TrainingTask
from glotlab.order.repeats import Repeats
from glotlab.order.variants import ModelSpec
from glotlab.pipeline import paths
from glotlab.pipeline.corpora import splitter, study_corpus, study_rules
from glotlab.pipeline.executors import RunConfig, workers
from glotlab.pipeline.ladder import ladder_corpus
from glotlab.pipeline.models import checkpoints_by_key, model_key
from glotlab.pipeline.schema import Params
from glotlab.pipeline.store import WorkStore, project_root
from glotlab.text.corpus import CorpusConfig
from glotlab.text.splitting import SplitConfig
from glotlab.text.tokens import train_tokenizers

SAMPLE = Path(__file__).parents[1] / "resources" / "europarl-sample"
SMALL_FILES = 3500  # About the bytes of a checkpoint's configurations, history and card.
TRIAL_SENTENCES = 5000
VALIDATION_COST = 0.4  # Scoring a token takes this share of the time that training on it does.
TaskGroups = Iterator[
    tuple[int, dict[ModelSpec, TrainingTask]]
]  # The tasks that share a text, after its number of sentences.


@dataclass(frozen=True)
class Work:
    """The missing models of one learner, text and vocabulary size."""

    learner: Checkpointed
    models: int
    vocab_size: int
    cost: Cost  # What each model takes, with all files of its checkpoint.
    lengths: Ints  # The lengths of some of its training sentences, for a trial.


@dataclass(frozen=True)
class LanguagePlan:
    language: str
    models: int
    work: list[Work]
    guessed: bool  # Whether the embedded sample stood in for text that is not downloaded yet.


def plan_language(language: str, params: Params) -> LanguagePlan:
    corpus, guessed = _corpus_at_hand(language, params)
    stand_in = language if not guessed or (SAMPLE / f"{language}.txt.gz").exists() else "en"
    store, pulled = WorkStore(project_root()), dict(checkpoints_by_key())
    # A rung may share its models with the study, as do vocabulary sizes that the corpus cannot fill.
    counted: set[str] = set()
    models, work = 0, []

    def is_stored(key: str) -> bool:
        return key in pulled or store.has(key)

    for sentences, tasks in _checkpointed_tasks(language, stand_in, corpus, params, guessed):
        missing: dict[str, list[tuple[ModelSpec, TrainingTask]]] = defaultdict(list)
        for model, task in tasks.items():
            key = model_key(task)
            if guessed or not (key in counted or is_stored(key)):
                missing[model.learner].append((model, task))
            counted.add(key)
        split = replace(params.corpus.split, train=sentences) if guessed else None
        work += [_work(*group[0], len(group), split) for group in missing.values()]
        models += len(tasks)
    return LanguagePlan(language, models, work, guessed and models > 0)


def study_data(
    language: str, stand_in: str, corpus: CorpusConfig, params: Params, models: Sequence[ModelSpec]
) -> LanguageData:
    """What the first stages make of the text of `stand_in`, for these models of the language."""
    text = study_corpus(stand_in, corpus, params.languages)
    tokenizers = train_tokenizers(text.splits["train"], {model.vocab_asked for model in models})
    rules = study_rules(stand_in, models, own_perturbations(params.experiments), corpus)
    repeats = Repeats.in_memory(text, splitter(stand_in, corpus, params.languages), corpus.split, list(tokenizers))
    return LanguageData(language, text.splits, corpus.cleaning, tokenizers, text.trees, rules, repeats=repeats)


def rungs_data(
    language: str, stand_in: str, corpus: CorpusConfig, params: Params, *, guessed: bool = False
) -> Iterator[tuple[int, LanguageData, list[ModelSpec], dict[str, Learner[Any]]]]:
    """Each rung's number of sentences, text, models and learners, if the ladder is on."""
    if not params.climbs_ladder:
        return
    ladder, source = params.ladder, (stand_in, corpus, params.languages)
    text = study_corpus(*source) if guessed else ladder_corpus(*source, ladder)
    for rung, learner in zip(ladder.rungs, params.rung_learners, strict=True):
        size = rung.vocab_size or params.tokenizer.vocab_size
        learners = params.ladder_learners | {ladder.learner: learner}
        yield rung.sentences, rung_data(language, text, corpus, rung.sentences, size), ladder.models(size), learners


def _checkpointed_tasks(
    language: str, stand_in: str, corpus: CorpusConfig, params: Params, guessed: bool
) -> TaskGroups:
    def kept(models: Sequence[ModelSpec], learners: Mapping[str, Learner[Any]]) -> list[ModelSpec]:
        return [model for model in models if isinstance(learners[model.learner], Checkpointed)]

    if models := kept(params.models, params.learners):
        for tasks in study_data(language, stand_in, corpus, params, models).tasks(models, params.learners):
            yield params.corpus.split.train, tasks
    if params.climbs_ladder and isinstance(params.ladder_learners[params.ladder.learner], Checkpointed):
        for sentences, data, models, learners in rungs_data(language, stand_in, corpus, params, guessed=guessed):
            for tasks in data.tasks(kept(models, learners), learners):
                yield sentences, tasks


def expected_seconds(plans: Sequence[LanguagePlan], run: RunConfig) -> tuple[list[float], int]:
    """Each language's time in training, and the number of workers that it assumes."""
    trials = {_trial_name(work): work for language in plans for work in language.work}
    gpus = find_gpus() if any(work.learner.may_use_gpu() for work in trials.values()) else []
    count = run.count_with(gpus)
    with workers(RunConfig.local(1), "Timing", gpus=gpus) as pool:
        speeds = dict(zip(trials, pool.map(_trial, trials.values()), strict=True))
    seconds = []
    for language in plans:
        busy = np.zeros(count)
        for work in language.work:
            tokens = work.cost.trained_tokens + VALIDATION_COST * work.cost.validated_tokens
            for _ in range(work.models):  # Each model goes to the first worker that is free.
                busy[busy.argmin()] += tokens / speeds[_trial_name(work)]
        seconds.append(float(busy.max()))
    return seconds, count


def _work(model: ModelSpec, task: TrainingTask, count: int, guessed: SplitConfig | None) -> Work:
    """`guessed` has the sizes of the real splits, if the task's text only stands in for them."""
    corpus, learner = task.corpus, task.learner
    assert isinstance(learner, Checkpointed)
    train, validation = corpus.splits["train"].lengths, corpus.splits["validation"].lengths
    vocab_size = corpus.vocab_size
    if guessed:
        vocab_size = model.vocab_asked
        train, validation = np.resize(train, guessed.train), np.resize(validation, guessed.validation)
    cost = learner.cost(train, validation, vocab_size)
    beside_weights = len(corpus.tokenizer_json) + len(task.permutation_table()) + SMALL_FILES
    cost = cost._replace(bytes=cost.bytes + beside_weights)
    return Work(learner, count, vocab_size, cost, np.random.default_rng(0).permutation(train)[:TRIAL_SENTENCES])


def _trial_name(work: Work) -> tuple[Checkpointed, int]:
    """One trial serves all vocabulary sizes that are nearest to the same power of two."""
    return work.learner, round(math.log2(work.vocab_size))


def _trial(work: Work) -> float:
    return work.learner.tokens_per_second(work.lengths, work.vocab_size)


def _corpus_at_hand(language: str, params: Params) -> tuple[CorpusConfig, bool]:
    """The study's corpus, or the embedded sample in place of a download that is still to come."""
    corpus = params.corpus
    if (folder := Path(corpus.path)) not in paths.DOWNLOADED_AS:
        return corpus, False
    needed = params.languages if corpus.split.aligned else [language]
    if all(name in corpus.files or (folder / f"{name}{paths.DOWNLOADED_AS[folder]}").exists() for name in needed):
        return corpus, False
    split = replace(corpus.split, train=1600, validation=50, test=200, allow_short=True, aligned=False)
    return replace(corpus, path=str(SAMPLE), files={}, encoding="utf-8", split=split, verses=None), True
