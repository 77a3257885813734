"""How good is a neural learner? Each of its models is compared with a trigram on the same text and word order."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from glotlab.findings import Findings, NotEnoughData
from glotlab.learners.ngram import Ngram
from glotlab.learners.protocol import Learner
from glotlab.learners.registry import NGRAM
from glotlab.order.curves import scored_points
from glotlab.order.learning import LanguageData, Runner, Scores, sentence_scores
from glotlab.order.variants import ModelSpec

TRIGRAM = Ngram(order=3, discount=0.75)  # The baseline. It ignores the study's own settings for the n-gram.
# A model overfits if its held-out surprisal exceeds its last training loss by more than this, in nats a token. On
# validation text, small models below it gained from more epochs or less decay, and those well above it from more decay.
# It is a rule of thumb, which a test split of another genre can mislead.
OVERFITTING = 0.3
METRIC = "ngram_gap_mean"
MEASURES = ["surprisal", "ngram_surprisal", "gap", "gap_low", "gap_high"]
COLUMNS = ["language", "learner", *MEASURES, *(f"irregular_{name}" for name in MEASURES), "seeds", "interval_covers"]


def scores_with_trigram(
    data: LanguageData, models: Sequence[ModelSpec], learners: Mapping[str, Learner[Any]], run: Runner, vocab_size: int
) -> dict[ModelSpec, Scores]:
    """`sentence_scores`, with the trigram's too for each model of another learner at this vocabulary size."""
    scores: dict[ModelSpec, Scores] = {}
    for text, own in data.by_repeat(models):
        scores |= sentence_scores(text, own, learners, run)
        neural = (model for model in own if model.learner != NGRAM and model.vocab_asked == vocab_size)
        beside = {model: replace(model, learner=NGRAM) for model in neural}
        trigrams = sentence_scores(text, list(dict.fromkeys(beside.values())), {NGRAM: TRIGRAM}, run)
        scores |= {model: replace(scores[model], ngram_nats=trigrams[one].nats) for model, one in beside.items()}
    return {model: scores[model] for model in models}


def gap_rows(
    sentences: pd.DataFrame, resamples: int, seed: int, corpus_size: int | None = None
) -> list[dict[str, Any]]:
    """A row of `COLUMNS` for each neural learner in one language's per-sentence table.

    The gap is the learner's surprisal minus the trigram's in nats per token, so it is positive where the learner loses.
    Its interval is paired by sentence. The columns that start with `irregular` are for θ = 0, and the others for the
    original order.
    """
    if "ngram_nats" not in sentences:
        return []
    rows = []
    for scored in scored_points(sentences.dropna(subset="ngram_nats"), resamples, seed, corpus_size):
        points, nats, ngram = scored.points, scored.nats(), scored.nats("ngram_nats")
        gap = scored.estimate(nats - ngram, scored.tokens)
        measures = np.stack([scored.per_token(nats), scored.per_token(ngram), gap.mean, gap.low, gap.high], axis=1)
        original = measures[points["perturbation"] == "original"][0]
        irregular = measures[(points["theta"] == 0) & (points["unit"] == "word")]
        values = [*original, *(irregular[0] if len(irregular) else [math.nan] * len(MEASURES))]
        row = [*points.iloc[0][["language", "learner"]], *values, nats.shape[1], gap.covers]
        rows.append(dict(zip(COLUMNS, row, strict=True)))
    return rows


def losing_note(gaps: pd.DataFrame, learner: Learner[Any]) -> str:
    """A warning if the trigram is significantly better than the learner in any language, or else an empty string.

    It says whether the losses show overfitting or too little training. `gaps` has the learner's `gap_rows`, each with
    the `train_loss` at the end of training on the original order.
    """
    if (lost := gaps[gaps["gap_low"] > 0]).empty:
        return ""
    where = ", ".join(lost["language"]) if len(lost) <= 3 else f"{len(lost)} of {len(gaps)} languages"
    beaten = f"A trigram beats the {gaps['learner'].iloc[0]} in {where}, by {lost['gap'].mean():.3f} nats per token."
    held_out, trained = lost["surprisal"].mean(), lost["train_loss"].mean()
    if math.isnan(trained):  # A learner that is not trained in steps has no learning curve.
        return beaten
    losses = f"its loss ends at {trained:.2f} on the training text and {held_out:.2f} on held-out text"
    if held_out - trained > OVERFITTING and getattr(learner, "epochs", 1) > 1:  # One epoch sees no sentence twice.
        advice = "Give it more text, more weight decay, fewer epochs or a smaller vocabulary"
        return f"{beaten} Its curves show overfitting: {losses}. {advice}."
    advice = "Give it more epochs, less weight decay or a larger network"
    return f"{beaten} Its curves show too little training: {losses}. {advice}."


def competence(gaps: Iterable[Mapping[str, Any]], headline: str) -> Findings:
    """All languages' `gap_rows` as a table, and the mean gap of the learner behind the headline metrics."""
    found, table = Findings.of(METRIC), pd.DataFrame(list(gaps), columns=COLUMNS)
    with found.part("competence", "the gap to the n-gram"):
        if table.empty:
            raise NotEnoughData("it needs a neural learner, and grid turns none on")
        found.tables["competence"] = table
        found.metrics[METRIC] = table.loc[table["learner"] == headline, "gap"].mean()
    return found
