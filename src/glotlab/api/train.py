"""`glotlab.train`, and the model that it returns."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path
from typing import Any

import pandas as pd

from glotlab.api import choices
from glotlab.api.arguments import listed
from glotlab.api.choices import OneOrder, Perturbation
from glotlab.api.languages import Preparation
from glotlab.api.notes import warn_of
from glotlab.api.texts import CleanedSentences, Reading, Text, Texts
from glotlab.errors import InputError
from glotlab.learners.checkpoint import CONFIG, card_files, read_config
from glotlab.learners.devices import leaving_torch_as_it_was
from glotlab.learners.registry import name_of
from glotlab.order.checkpoints import HISTORY, Checkpoint, train_checkpoint
from glotlab.order.rules import is_built_in
from glotlab.order.variants import ModelSpec
from glotlab.pipeline.files import write
from glotlab.pipeline.models import model_key


@dataclass(frozen=True, eq=False)
class TrainedModel:
    """A trained model, with its tokenizer, its cleaning and the word order that it learned."""

    description: str
    checkpoint: Checkpoint = field(repr=False)
    files: Mapping[str, bytes] = field(repr=False)
    own_perturbation: Perturbation | None = field(repr=False)
    test: Sequence[str] = field(repr=False)  # The cleaned test sentences, which the model has not seen.

    @property
    def history(self) -> pd.DataFrame:
        """The training and validation loss in the course of training. It has no rows for an n-gram model."""
        return pd.read_csv(BytesIO(self.files[HISTORY]))

    def score(self, text: Text, **options: Any) -> pd.DataFrame:
        """The same as `glotlab.score(model, text)`."""
        from glotlab.api.score import score

        return score(self, text, **options)

    def save(self, folder: str | os.PathLike[str]) -> Path:
        """Write a checkpoint for `glotlab.score` and `glotlab score`. It may replace a checkpoint, and nothing else."""
        folder = Path(folder)
        if folder.exists() and not (folder.is_dir() and not any(folder.iterdir())):
            try:
                read_config(folder)
            except InputError:
                raise InputError(f"{folder} holds something other than a checkpoint. Name a new folder") from None
        card = {name: text.encode() for name, text in card_files(json.loads(self.files[CONFIG])).items()}
        for name, content in {**card, **self.files}.items():
            write(folder / name, content)
        return folder


def train(
    text: Texts,
    *,
    theta: float | None = None,
    perturbation: Perturbation | None = None,
    learner: str = "transformer",
    seed: int = 0,
    vocab_size: int | None = None,
    layers: int | None = None,
    width: int | None = None,
    settings: Mapping[str, object] | None = None,
    split: Sequence[int] | None = None,
    language: str | None = None,
    encoding: str = "utf-8",
    column: str | None = None,
) -> TrainedModel:
    """Train one model on one text. Its order is the original unless `theta` or `perturbation` is given.

    The arguments are those of `curve`. With `language` and `split`, the model is the one that the pipeline trains.
    Without `split`, random draws follow the text's name, so they differ from those of `curve`.

    >>> model = train("english.txt", learner="lstm")  # doctest: +SKIP
    >>> model.score(["The debate is closed."])  # doctest: +SKIP
    """
    if isinstance(text, Mapping) and len(text) != 1:
        raise InputError(f"train takes one text, and is given {len(text)}")
    notes: list[str] = []
    chosen = choices.choose_learner(learner, layers, width, settings)
    vocab_size = choices.choose_vocab_size(vocab_size, chosen)
    preparation = Preparation(Reading(notes.append, listed(language), encoding, column), vocab_size, split)
    order = OneOrder.of(perturbation, theta, "original")
    model = ModelSpec(name_of(chosen), vocab_size, order.variant(seed))
    (name, data), *others = preparation.languages(text, {order.name: order.chosen}, keyed_by_name=True)
    if others:
        raise InputError(f"train takes one text, and is given {1 + len(others)}")
    task = next(data.tasks([model], {model.learner: chosen}))[model]
    with leaving_torch_as_it_was():
        files = train_checkpoint(*task, model_key(task))
        checkpoint = Checkpoint.from_files(json.loads(files[CONFIG]), files, chosen)
    warn_of(notes)
    description = f"{chosen.describe(task.corpus.vocab_size)}, on {name}, {model.variant.name}"
    own = None if is_built_in(order.name) else order.chosen
    test = CleanedSentences.of(data.splits["test"], data.trees.get("test", ()), data.cleaning)
    return TrainedModel(description, checkpoint, files, own, test)
