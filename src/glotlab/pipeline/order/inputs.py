"""Read back what the first word-order stages wrote: the models to make, and each language's splits and tokenizers."""

from collections.abc import Iterable, Iterator, Sequence

from glotlab.learners.registry import LEARNERS
from glotlab.order.learning import LanguageData, Task
from glotlab.order.variants import Model
from glotlab.pipeline import paths
from glotlab.pipeline.files import read_json, read_sentences, read_text
from glotlab.pipeline.learners import read_learners
from glotlab.text.cleaning import CleaningConfig

SPLITS = ("train", "validation", "test")


def read_models() -> list[Model]:
    """Every model that a language needs."""
    return [Model.from_dict(model) for name in LEARNERS for model in read_json(paths.models(name))["models"]]


def read_checkpointed_models() -> list[Model]:
    return [Model.from_dict(model) for model in read_json(paths.CHECKPOINTED_MODELS)["models"]]


def read_language(language: str, vocab_sizes: Iterable[int]) -> LanguageData:
    return LanguageData(
        language,
        splits={name: read_sentences(paths.split(language, name)) for name in SPLITS},
        cleaning=CleaningConfig(**read_json(paths.counts(language))["cleaning"]),
        tokenizers={size: read_text(paths.tokenizer(language, size)) for size in set(vocab_sizes)},
    )


def read_tasks(language: str, models: Sequence[Model]) -> Iterator[tuple[Model, Task]]:
    data = read_language(language, (model.vocab_asked for model in models))
    for tasks in data.tasks(models, read_learners()):
        yield from tasks.items()
