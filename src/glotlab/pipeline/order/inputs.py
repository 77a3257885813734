"""Read back what the first word-order stages wrote: the models to make, and each language's splits and tokenizers."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from glotlab.learners.registry import LEARNERS
from glotlab.order.learning import LanguageData, Task
from glotlab.order.repeats import Redrawn, Repeats
from glotlab.order.variants import Model
from glotlab.pipeline import paths
from glotlab.pipeline.files import read_json, read_sentences, read_text
from glotlab.pipeline.learners import read_learners
from glotlab.pipeline.order.corpora import read_trees
from glotlab.pipeline.order.own_rules import study_rules
from glotlab.pipeline.order.repeats import is_redrawn, read_corpus_size
from glotlab.pipeline.params import section
from glotlab.text.cleaning import CleaningConfig
from glotlab.text.corpus import CorpusConfig

SPLITS = ("train", "validation", "test")
# DVC warns of an output folder that is empty, so it gets this file.
NONE, NO_CHECKPOINTS = "none.txt", "No learner that keeps checkpoints is turned on in `grid`.\n"


def read_models() -> list[Model]:
    """Every model that a language needs."""
    return [Model.from_dict(model) for name in LEARNERS for model in read_json(paths.models(name))["models"]]


def read_checkpointed_models() -> list[Model]:
    return [Model.from_dict(model) for model in read_json(paths.CHECKPOINTED_MODELS)["models"]]


def read_language(language: str, models: Sequence[Model]) -> LanguageData:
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


def _read_split(language: str, models: Sequence[Model], repeat: int) -> Redrawn:
    sizes = {model.vocab_asked for model in models if model.repeat == repeat}
    trees = {name: read_trees(language, paths.of_repeat(name, repeat)) for name in SPLITS}
    return Redrawn(
        splits={name: read_sentences(paths.split(language, paths.of_repeat(name, repeat))) for name in SPLITS},
        tokenizers={size: read_text(paths.tokenizer(language, size, repeat)) for size in sizes},
        trees={name: own for name, own in trees.items() if own},
    )


def read_tasks(language: str, models: Sequence[Model]) -> Iterator[tuple[Model, Task]]:
    if not models:
        return
    data = read_language(language, models)
    for tasks in data.tasks(models, read_learners()):
        yield from tasks.items()
