"""Read back what the first word-order stages wrote: the models to make, and each language's splits and tokenizers."""

from collections.abc import Iterator, Sequence

from glotlab.learners.registry import LEARNERS
from glotlab.order.learning import LanguageData, Task
from glotlab.order.variants import Model
from glotlab.pipeline import paths
from glotlab.pipeline.files import read_json, read_sentences, read_text
from glotlab.pipeline.learners import read_learners
from glotlab.pipeline.order.corpora import read_trees
from glotlab.pipeline.order.own_rules import study_rules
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
    trees = {name: read_trees(language, name) for name in SPLITS}
    return LanguageData(
        language,
        splits={name: read_sentences(paths.split(language, name)) for name in SPLITS},
        cleaning=CleaningConfig(**read_json(paths.counts(language))["cleaning"]),
        tokenizers={size: read_text(paths.tokenizer(language, size)) for size in {one.vocab_asked for one in models}},
        trees={name: own for name, own in trees.items() if own},
        rules=study_rules(language, models, read_json(paths.OWN_PERTURBATIONS), section("corpus", CorpusConfig)),
    )


def read_tasks(language: str, models: Sequence[Model]) -> Iterator[tuple[Model, Task]]:
    if not models:
        return
    data = read_language(language, models)
    for tasks in data.tasks(models, read_learners()):
        yield from tasks.items()
