"""`glotlab.explain`, and the steps that the command shares with it."""

from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Executor
from functools import partial
from typing import Any

import pandas as pd

from glotlab.api import choices
from glotlab.api.arguments import listed
from glotlab.api.choices import OneOrder, Perturbation
from glotlab.api.languages import Preparation
from glotlab.api.notes import with_notes
from glotlab.api.texts import Reading, Texts
from glotlab.errors import InputError
from glotlab.learners.devices import leaving_torch_as_it_was
from glotlab.learners.protocol import Learner
from glotlab.learners.registry import name_of
from glotlab.messages import Option
from glotlab.order.breakdown import GROUPINGS, breakdown_table, word_groups
from glotlab.order.learning import fit_and_score, sentence_scores, word_nats
from glotlab.order.variants import ModelSpec, Variant

BY = Option("--by", "by")


def explain(
    texts: Texts,
    *,
    by: str = "position",
    theta: float | None = None,
    perturbation: Perturbation | None = None,
    learner: str = "ngram",
    seed: int | Iterable[int] = 0,
    repeats: int | None = None,
    vocab_size: int | None = None,
    layers: int | None = None,
    width: int | None = None,
    settings: Mapping[str, object] | None = None,
    aligned: bool = False,
    split: Sequence[int] | None = None,
    language: str | Iterable[str] | None = None,
    encoding: str = "utf-8",
    column: str | None = None,
) -> pd.DataFrame:
    """Split the ΔS of one order among groups of words: by `upos`, `deprel`, `position` or `frequency`.

    The order is `theta` or `perturbation`, and θ = 0 if neither is given. The other arguments are those of `curve`.
    A row is a `group`, and the end token is one. The rows' `delta` add up to the ΔS of `curve`. `low` and `high`
    are a 95% interval over what `interval_covers` names, `share` is `delta` over ΔS, and `per_word` is the group's
    extra nats over its own `words`.
    """
    notes: list[str] = []
    reading = Reading(notes.append, listed(language), encoding, column)
    chosen = choices.choose_learner(learner, layers, width, settings)
    with leaving_torch_as_it_was():
        preparation = Preparation(reading, choices.choose_vocab_size(vocab_size, chosen), split, aligned)
        parts = split_delta(texts, preparation, chosen, by, theta, perturbation, seed, choices.Inline(), repeats)
    return with_notes(parts, notes)


def split_delta(
    texts: Texts,
    preparation: Preparation,
    learner: Learner[Any],
    by: str,
    theta: float | None,
    perturbation: Perturbation | None,
    seed: object,
    executor: Executor,
    repeats: object = None,
) -> pd.DataFrame:
    if by not in GROUPINGS:
        raise InputError(f"{BY.name} is {by!r}, but must be one of {', '.join(GROUPINGS)}")
    order = OneOrder.of(perturbation, 0.0 if theta is None and perturbation in (None, "mallows") else theta, None)
    if order.name == "original":
        raise InputError(f"the original order has no ΔS to explain. Give another {choices.PERTURBATION}")
    name, tables = name_of(learner), []
    seeds = choices.repeated_seeds(seed, repeats)
    variants = [one for own in seeds for one in (Variant("original", None, own), order.variant(own))]
    models = [ModelSpec(name, preparation.vocab_size, one, one.seed if repeats else 0) for one in variants]
    for language, data in preparation.languages(texts, {order.name: order.chosen}):
        if by not in word_groups(data):
            raise InputError(f"{BY.set_to(by)} needs a treebank with those tags, and {language} has none")
        scores = sentence_scores(data, models, {name: learner}, partial(fit_and_score, executor, measure=word_nats))
        tables.append(breakdown_table(language, data, scores).query("by == @by"))
    return pd.concat(tables, ignore_index=True)
