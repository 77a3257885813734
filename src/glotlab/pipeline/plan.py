"""`glotlab plan`: what `dvc repro` has yet to train. The steps before training are repeated in memory."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from glotlab.arrays import Ints
from glotlab.learners.devices import find_gpus
from glotlab.learners.protocol import Checkpointed, Cost, Learner
from glotlab.order.grid import needs_trees, own_perturbations, rung_data
from glotlab.order.learning import LanguageData, TrainingTask, language_data
from glotlab.order.repeats import redraw_corpus
from glotlab.order.variants import ModelSpec
from glotlab.pipeline import paths
from glotlab.pipeline.corpora import SPLITS, Alignment, cleaning_once, read_alignment, split_language
from glotlab.pipeline.executors import RunConfig, workers
from glotlab.pipeline.ladder import ladder_corpus
from glotlab.pipeline.models import check_versions, checkpoints_by_key, model_key
from glotlab.pipeline.own_rules import study_rules
from glotlab.pipeline.schema import Params, check_inputs
from glotlab.pipeline.store import WorkStore, project_root
from glotlab.text.corpus import Corpus, only_parsed
from glotlab.text.splitting import SplitConfig

SMALL_FILES = 3500  # About the bytes of a checkpoint's configurations, history and card.
TRIAL_SENTENCES = 5000
SCORING_COST = 0.4  # Scoring a token takes this share of the time that training on it does.
# GPU time is estimated from these two, and is not measured. The rate is a sixth of an A100's peak in bfloat16.
FLOPS_PER_PARAMETER, GPU_FLOPS = 6, 50e12  # The first is for each token of training.
# For a corpus that is not downloaded yet. Europarl's sentences and the Bible's verses both have about this many.
GUESSED_TOKENS = 30
TOKENIZER_BYTES = 40  # For each entry of such a corpus's vocabulary.

Learners = Mapping[str, Learner[Any]]


@dataclass(frozen=True)
class Work:
    """The missing models of one learner, text and vocabulary size."""

    learner: Checkpointed
    models: int
    vocab_size: int
    cost: Cost  # What each model takes.
    lengths: Ints  # The lengths of some of its training sentences, for a trial.
    test_tokens: int  # Each model scores these once, where it was trained.
    bytes: int  # The size of each checkpoint.

    @property
    def tokens(self) -> float:
        """One model's training, validation and scoring, as the number of training tokens that take as long."""
        return self.cost.trained_tokens + SCORING_COST * (self.cost.validated_tokens + self.test_tokens)

    @property
    def gpu_seconds(self) -> float:
        """An estimate for all the models. It is 0 for those that stay on the CPU."""
        flops = self.models * self.tokens * self.cost.parameters * FLOPS_PER_PARAMETER
        return flops / GPU_FLOPS if self.learner.may_use_gpu() else 0


@dataclass(frozen=True)
class LanguagePlan:
    language: str
    models: int
    work: list[Work]
    guessed: bool  # Whether its text is not downloaded yet, so that its tokens are a guess.


def plan_study(params: Params) -> list[LanguagePlan]:
    """Each language's models, and the work that those not in the store will take."""
    check_inputs(params)
    (store := WorkStore(project_root())).require_current()
    check_versions(params.learners, store)
    absent = _not_downloaded(params)
    if absent and params.corpus.split.depends_on_others:  # No language can be split without all the others.
        absent = list(params.languages)
    at_hand = [language for language in params.languages if language not in absent]
    alignment = read_alignment(params.corpus, at_hand, params.run)
    with workers(params.run, "Reading the corpora", fork=True) as pool:
        plans = dict(zip(at_hand, pool.map(partial(plan_language, params, alignment), at_hand), strict=True))
    return [plans.get(language) or _guessed_plan(language, params) for language in params.languages]


def plan_language(params: Params, alignment: Alignment, language: str) -> LanguagePlan:
    store = WorkStore(project_root())
    # Each key counts once, since rungs, and vocabulary sizes that the corpus cannot fill, can share a model.
    counted = {key for key, _ in checkpoints_by_key(project_root())}
    total, work = 0, []
    for data, models, learners in data_and_models(language, params, alignment, only_checkpointed=True):
        total += len(models)
        for tasks in data.tasks(models, learners):
            missing: dict[str, list[TrainingTask]] = defaultdict(list)
            for model, task in tasks.items():
                if (key := model_key(task)) not in counted and not store.has(key):
                    missing[model.learner].append(task)
                counted.add(key)
            work += [_work_of(group[0], len(group)) for group in missing.values()]
    return LanguagePlan(language, total, work, guessed=False)


def data_and_models(
    language: str, params: Params, alignment: Alignment, *, only_checkpointed: bool = False
) -> Iterator[tuple[LanguageData, list[ModelSpec], Learners]]:
    """The language's data in the study and at each rung of the ladder, each with its models and their learners."""
    prefix_space, own = params.tokenizer.prefix_space, own_perturbations(params.experiments)
    (_, models, learners), *rungs = _model_groups(params, only_checkpointed)
    with cleaning_once(params.corpus) as config:

        def draw(split: SplitConfig) -> Corpus:
            corpus = split_language(language, config, alignment, split)
            return only_parsed(corpus) if needs_trees(params.models) else corpus

        if models:
            data = language_data(
                language,
                draw(config.split),
                config.cleaning,
                {model.vocab_asked for model in models},
                spelling=config.language_of(language),
                prefix_space=prefix_space,
                redraw=partial(redraw_corpus, draw, config.split),
                rules=study_rules(language, models, own, params.corpus),
            )
            yield data, models, learners
        if any(models for _, models, _ in rungs):
            corpus = ladder_corpus(language, config, alignment, params.ladder)
            for sentences, models, learners in rungs:
                data = rung_data(language, corpus, config, sentences, models[0].vocab_asked, prefix_space=prefix_space)
                yield data, models, learners


def _model_groups(params: Params, only_checkpointed: bool) -> Iterator[tuple[int, list[ModelSpec], Learners]]:
    """The number of training sentences, the models and the learners of the study, and then of each rung."""
    groups = [(params.corpus.split.train, params.models, params.learners)]
    if params.runs_ladder:
        for rung, learner in zip(params.ladder.rungs, params.rung_learners, strict=True):
            models = params.ladder.models(rung.vocab_size or params.tokenizer.vocab_size)
            groups.append((rung.sentences, models, params.ladder_learners | {params.ladder.learner: learner}))
    for sentences, models, learners in groups:
        if only_checkpointed:
            models = [model for model in models if isinstance(learners[model.learner], Checkpointed)]
        yield sentences, models, learners


def _not_downloaded(params: Params) -> list[str]:
    if (folder := Path(params.corpus.path)) not in paths.DOWNLOADED_AS:
        return []
    wanted = [language for language in params.languages if language not in params.corpus.files]
    return [language for language in wanted if not (folder / f"{language}{paths.DOWNLOADED_AS[folder]}").exists()]


def _guessed_plan(language: str, params: Params) -> LanguagePlan:
    """Without the text no model's key is known, so every model counts, on sentences of a usual length."""
    work, split = [], params.corpus.split
    for sentences, models, learners in _model_groups(params, only_checkpointed=True):
        lengths = [np.full(size, GUESSED_TOKENS) for size in (sentences, split.validation, split.test)]
        for (name, size), count in Counter((model.learner, model.vocab_asked) for model in models).items():
            work.append(_work(learners[name], count, size, lengths, TOKENIZER_BYTES * size))
    return LanguagePlan(language, sum(one.models for one in work), work, guessed=bool(work))


def _work_of(task: TrainingTask, count: int) -> Work:
    corpus = task.corpus
    lengths = [corpus.splits[name].lengths for name in SPLITS]
    other_bytes = len(corpus.tokenizer_json) + len(task.permutation_table())
    return _work(task.learner, count, corpus.vocab_size, lengths, other_bytes)


def _work(learner: Learner[Any], count: int, vocab_size: int, lengths: Sequence[Ints], other_bytes: int) -> Work:
    """`lengths` are those of each split's sentences, and `other_bytes` the files beside the weights."""
    assert isinstance(learner, Checkpointed)
    train, validation, test = lengths
    cost, trial = learner.cost(train, validation, vocab_size), np.random.default_rng(0).permutation(train)
    size = 4 * cost.parameters + other_bytes + SMALL_FILES
    return Work(learner, count, vocab_size, cost, trial[:TRIAL_SENTENCES], int((test + 1).sum()), size)


def expected_seconds(plans: Sequence[LanguagePlan], run: RunConfig) -> tuple[list[float], int]:
    """Each language's time in training and scoring, and the most workers that it assumes at once."""
    trials = {_trial_name(work): work for language in plans for work in language.work}
    gpus = find_gpus() if any(work.learner.may_use_gpu() for work in trials.values()) else []
    counts = {
        may: run.count_with(gpus if may else ()) for may in {work.learner.may_use_gpu() for work in trials.values()}
    }
    with workers(RunConfig.local(1), "Timing", fork=True, gpus=gpus) as pool:
        speeds = dict(zip(trials, pool.map(_trial, trials.values()), strict=True))
    seconds = []
    for language in plans:
        pools = {may: np.zeros(count) for may, count in counts.items()}  # The CPU's and the GPUs' take turns.
        for work in language.work:
            busy = pools[work.learner.may_use_gpu()]
            for _ in range(work.models):  # Each model goes to the first worker that is free.
                busy[busy.argmin()] += work.tokens / speeds[_trial_name(work)]
        seconds.append(float(sum(busy.max() for busy in pools.values())))
    return seconds, max(counts.values(), default=run.count)


def _trial_name(work: Work) -> tuple[Checkpointed, int]:
    """One trial serves all vocabulary sizes that are nearest to the same power of two."""
    return work.learner, round(math.log2(work.vocab_size))


def _trial(work: Work) -> float:
    return work.learner.tokens_per_second(work.lengths, work.vocab_size)
