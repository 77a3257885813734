"""`glotlab.train`, and the model that it returns."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from glotlab.api import choices
from glotlab.api.arguments import listed
from glotlab.api.choices import OneOrder, Perturbation
from glotlab.api.notes import warn_of, with_notes
from glotlab.api.order import permuter_of
from glotlab.api.user_text import CleanedSentences, Preparation, Reading, Text, Texts
from glotlab.errors import InputError
from glotlab.learners.checkpoint import CONFIG, card_files, read_config
from glotlab.learners.devices import leaving_torch_as_it_was
from glotlab.learners.registry import name_of
from glotlab.messages import Option, Routine
from glotlab.order.checkpoints import HISTORY, Checkpoint, train_checkpoint
from glotlab.order.permutations import Permuter
from glotlab.order.rules import COPY, is_built_in
from glotlab.order.variants import ModelSpec
from glotlab.pipeline.files import write
from glotlab.pipeline.models import model_key
from glotlab.text.corpus import CleanedFile
from glotlab.text.tokens import EOS_TOKEN
from glotlab.text.treebank import Tree
from glotlab.text.words import with_spaces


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


AS_IS = Option("--as-is", "as_is")
TREEBANK_COLUMNS = ["sent_id", "token_id", "upos", "head", "deprel"]


def score(
    model: TrainedModel | str | os.PathLike[str],
    text: Text,
    *,
    as_is: bool = False,
    end_token: bool = False,
    perturbation: Perturbation | None = None,
    module: str | None = None,
    encoding: str = "utf-8",
    column: str | None = None,
) -> pd.DataFrame:
    """Each word's surprisal in nats. `model` is what `train` returned, or the folder of a checkpoint.

    The text is cleaned as the model's own was, and permuted in the same way unless `as_is`. Rows follow the text's own
    order. `surprisal` is the sum over a word's `tokens`, and `word_surprisal` is corrected for word boundaries. A
    treebank's rows also have its `sent_id`, `token_id`, `upos`, `head` and `deprel`. `end_token` adds a row for the end
    of each sentence.

    A checkpoint never makes glotlab run code. If it was trained with someone's own perturbation or network, name that
    as `perturbation` or as `module`, in the form `FILE.py:NAME`.
    """
    notes: list[str] = []
    reading = Reading(notes.append, encoding=encoding, column=column)
    with leaving_torch_as_it_was():
        if isinstance(model, TrainedModel):
            checkpoint, perturbation = model.checkpoint, perturbation or model.own_perturbation
        elif isinstance(model, str | os.PathLike):
            checkpoint = load_checkpoint(Path(model), module)
        else:
            raise InputError(f"model is a {type(model).__name__}, but must be what `train` returns, or a folder")
        words = word_table(checkpoint, text, reading, perturbation, as_is=as_is, end_token=end_token)
    return with_notes(words, notes)


def load_checkpoint(folder: Path, module: str | None) -> Checkpoint:
    return Checkpoint.load(folder, choices.choose_learner(module) if module else None)


def word_table(
    checkpoint: Checkpoint,
    text: Text,
    reading: Reading,
    perturbation: Perturbation | None,
    *,
    as_is: bool,
    end_token: bool,
) -> pd.DataFrame:
    cleaned = reading.whole(text, checkpoint.cleaning, checkpoint.spelling)
    permuter = None if as_is else _permuter(checkpoint, cleaned, perturbation, reading)
    scores = checkpoint.word_scores(list(cleaned.sentences.values()), permuter)
    rows = [
        (number, position, with_spaces(word))
        for number, sentence in cleaned.sentences.items()
        for position, word in enumerate([*sentence.split(), EOS_TOKEN], start=1)
    ]
    table = pd.DataFrame(rows, columns=["sentence", "position", "word"]).assign(**scores._asdict())
    if cleaned.trees:
        table[TREEBANK_COLUMNS] = [row for tree in cleaned.trees.values() for row in _treebank_rows(tree)]
    ends = np.cumsum([sentence.count(" ") + 2 for sentence in cleaned.sentences.values()]) - 1
    return table if end_token else table.drop(index=ends).reset_index(drop=True)


def _permuter(
    checkpoint: Checkpoint, cleaned: CleanedFile, perturbation: Perturbation | None, reading: Reading
) -> Permuter:
    variant, language = checkpoint.permuter.variant, checkpoint.permuter.language
    if is_built_in(variant.perturbation):
        if perturbation is not None:
            raise InputError(
                f"{choices.PERTURBATION.name} is not needed: the model's order, {variant.name}, is built in"
            )
    elif perturbation is None:
        raise InputError(
            f"the model learned its author's own order, {variant.perturbation!r}, and a checkpoint never makes glotlab "
            f"run code. If you have that file and trust it, give it as {choices.PERTURBATION}. Or reorder the text "
            f"yourself, and give {AS_IS.turned_on()}"
        )
    order = OneOrder.of(perturbation or variant.perturbation, variant.theta, None)
    if not _is_same_rule(order.name, variant.perturbation):
        raise InputError(f"the model learned the order {variant.perturbation}, and is given {order.name}")
    if variant.perturbation != "original":
        reading.note(Routine(f"Scored in the model's own order, {variant.name}; see {AS_IS}."))
    read_copy = partial(reading.whole, cleaning=checkpoint.cleaning, language=checkpoint.spelling)
    drawn = permuter_of(cleaned, "test", order, variant.seed, language, reading, read_copy)
    return replace(checkpoint.permuter, given=drawn.given)


def _is_same_rule(given: str, learned: str) -> bool:
    """A function may have moved to another file, and another text has another reordered copy."""
    if is_built_in(given) != is_built_in(learned):
        return False
    return given.startswith(COPY) or learned.startswith(COPY) or given.split(":")[-1] == learned.split(":")[-1]


def _treebank_rows(tree: Tree) -> list[tuple[str, ...]]:
    """A row for each word, with the treebank's own ids, and then one for the end token."""
    root = "0" if tree.is_parsed else "_"
    heads = [root if head is None else tree.token_ids[head] for head in tree.heads]
    words = zip(tree.token_ids, tree.upos, heads, tree.deprels, strict=True)
    return [(tree.sentence_id, *word) for word in [*words, ("", "", "", "")]]
