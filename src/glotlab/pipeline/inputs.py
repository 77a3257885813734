"""Read back what the first word-order stages wrote: the models to make, and each language's splits and tokenizers."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import Any

from glotlab.learners.protocol import Learner
from glotlab.learners.registry import LEARNERS
from glotlab.order.grid import Grid, LadderConfig, active_learners
from glotlab.order.learning import LanguageData, TrainingTask
from glotlab.order.repeats import Redrawn, Repeats
from glotlab.order.variants import ModelSpec
from glotlab.pipeline import paths
from glotlab.pipeline.corpora import is_redrawn, read_corpus_size, read_trees, study_rules
from glotlab.pipeline.files import read_json, read_sentences, read_text
from glotlab.pipeline.params import PARAMS, section, validate, with_changes
from glotlab.text.cleaning import CleaningConfig
from glotlab.text.corpus import CorpusConfig

SPLITS = ("train", "validation", "test")
# DVC warns of an output folder that is empty, so it gets this file.
NONE, NO_CHECKPOINTS = "none.txt", "No learner that keeps checkpoints is turned on in `grid`.\n"


def read_models() -> list[ModelSpec]:
    """Every model that a language needs."""
    return [ModelSpec.from_dict(model) for name in LEARNERS for model in read_json(paths.models(name))["models"]]


def read_checkpointed_models() -> list[ModelSpec]:
    return [ModelSpec.from_dict(model) for model in read_json(paths.CHECKPOINTED_MODELS)["models"]]


def read_language(language: str, models: Sequence[ModelSpec]) -> LanguageData:
    """What these models need of the language."""
    read = partial(_read_split, language, models if is_redrawn(language) else [replace(x, repeat=0) for x in models])
    corpus = section("corpus", CorpusConfig)
    return LanguageData(
        language,
        **read(0)._asdict(),
        cleaning=CleaningConfig(**read_json(paths.counts(language))["cleaning"]),
        repeats=Repeats(read, read_corpus_size(language)) if is_redrawn(language) else None,
        rules=study_rules(language, models, read_json(paths.OWN_PERTURBATIONS), corpus),
        spelling=corpus.language_of(language),
    )


def _read_split(language: str, models: Sequence[ModelSpec], repeat: int) -> Redrawn:
    sizes = {model.vocab_asked for model in models if model.repeat == repeat}
    trees = {name: read_trees(language, paths.of_repeat(name, repeat)) for name in SPLITS}
    return Redrawn(
        splits={name: read_sentences(paths.split(language, paths.of_repeat(name, repeat))) for name in SPLITS},
        tokenizers={size: read_text(paths.tokenizer(language, size, repeat)) for size in sizes},
        trees={name: own for name, own in trees.items() if own},
    )


def read_tasks(language: str, models: Sequence[ModelSpec]) -> Iterator[tuple[ModelSpec, TrainingTask]]:
    if not models:
        return
    data = read_language(language, models)
    for tasks in data.tasks(models, read_learners()):
        yield from tasks.items()


def read_learners() -> dict[str, Learner[Any]]:
    """The learners that `grid` turns on, by name."""
    return {name: read_learner(name) for name in active_learners(section("grid", Grid))}


def read_learner(name: str) -> Learner[Any]:
    return section(LEARNERS[name].section, LEARNERS[name])


def rung_learners(ladder: LadderConfig, learner: Learner[Any]) -> list[Learner[Any]]:
    """The learner with each rung's settings."""
    own, learners = asdict(learner), []  # type: ignore[call-overload]
    for number, rung in enumerate(ladder.rungs):
        values = with_changes(own, rung.settings, f"{PARAMS}: ladder.rungs[{number}].settings")
        learners.append(validate(values, type(learner), "ladder", "rungs", number, "settings"))
    return learners
