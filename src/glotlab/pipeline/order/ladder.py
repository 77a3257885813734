"""Train and score the rungs of the scale ladder. Their models stay in the work store, where the study's also are."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

import pandas as pd

from glotlab.arrays import Floats
from glotlab.errors import InputError
from glotlab.learners.protocol import Checkpointed
from glotlab.order.analysis import AnalysisConfig
from glotlab.order.checkpoints import checkpoint_surprisal
from glotlab.order.curves import point_table
from glotlab.order.ladder.rungs import REFERENCE, LadderConfig, rung_splits
from glotlab.order.learning import LanguageData, Task, sentence_scores
from glotlab.order.surprisal import sentence_table
from glotlab.order.variants import Model
from glotlab.pipeline.compute.config import RunConfig
from glotlab.pipeline.compute.workers import executor, workers
from glotlab.pipeline.fetch.archives import link_archives
from glotlab.pipeline.learners import read_learner, rung_learners
from glotlab.pipeline.params import section
from glotlab.pipeline.work.models import checkpoint_keys, stored_surprisal, train_missing
from glotlab.pipeline.work.store import WorkStore, project_root
from glotlab.pipeline.work.versions import check_versions
from glotlab.text.corpus import Corpus, CorpusConfig, load_corpus
from glotlab.text.tokenizer import train_tokenizers


def ladder_points(
    language: str, languages: Sequence[str], ladder: LadderConfig, analysis: AnalysisConfig, vocab_size: int
) -> Iterator[pd.DataFrame]:
    """One language's point table at each rung."""
    config, reference = section("corpus", CorpusConfig), read_learner(REFERENCE)
    check_versions([ladder.learner, REFERENCE], WorkStore(project_root()))
    corpus = _largest_corpus(language, languages, config, ladder.rungs[-1].sentences)
    climbers = rung_learners(ladder, read_learner(ladder.learner))
    for number, (rung, climber) in enumerate(zip(ladder.rungs, climbers, strict=True), start=1):
        splits, size = rung_splits(corpus, rung.sentences), rung.vocab_size or vocab_size
        data = LanguageData(language, splits, config.cleaning, train_tokenizers(splits["train"], [size]))
        learners = {REFERENCE: reference, ladder.learner: climber}
        title = f"{language} (language {languages.index(language) + 1} of {len(languages)}), rung {number}"
        scores = sentence_scores(data, ladder.models(size), learners, partial(_train_and_score, title))
        points = point_table(sentence_table(language, splits["test"], scores), analysis.resamples, analysis.seed)
        models = {name: learner.describe(size) for name, learner in learners.items()}
        yield points.assign(rung=number, sentences=rung.sentences, model=points["learner"].map(models))


def _largest_corpus(language: str, languages: Sequence[str], config: CorpusConfig, sentences: int) -> Corpus:
    """The study's held-out splits, with as much training text as the highest rung needs."""
    link_archives(languages if config.split.aligned else [language])
    split = replace(config.split, train=sentences, allow_short=True)
    corpus = load_corpus(language, replace(config, split=split), languages)
    if (size := len(corpus.splits["train"])) < sentences:
        fault = f"{language} has only {size:,} training sentences, and the last of ladder.rungs asks for {sentences:,}"
        if not config.split.allow_short:
            raise InputError(f"{fault}. Lower that, or set corpus.split.allow_short to true")
        print(f"warning: {fault}", file=sys.stderr)
    return corpus


def _train_and_score(title: str, tasks: Mapping[Model, Task]) -> dict[Model, Floats]:
    run, store = section("run", RunConfig), WorkStore(project_root())
    kept = {model: task for model, task in tasks.items() if isinstance(task.learner, Checkpointed)}
    gpus = any(isinstance(task.learner, Checkpointed) and task.learner.may_use_gpu() for task in kept.values())
    with executor(run, f"Training {title}", gpus=gpus) as pool:
        train_missing(kept, store, pool, run.save_minutes)
    with workers(run, f"Scoring {title}", fork=True) as pool:
        keys = checkpoint_keys(kept, store).items()
        running = {model: pool.submit(checkpoint_surprisal, *kept[model], store.folder / key) for model, key in keys}
        found = stored_surprisal({model: task for model, task in tasks.items() if model not in kept}, store, pool)
        return found | {model: future.result() for model, future in running.items()}
