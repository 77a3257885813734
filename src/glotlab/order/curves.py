"""The result tables of one language, from the models' scores to ΔS = S − S(original), where S is surprisal per token.
A rule with a control of its own is measured against that instead.

`sentence_table` has a row for each model and test sentence, and `model_table` sums it to a row for each model. A point
is one word order for one learner and vocabulary size. `point_table` has a row for each, with the seeds averaged and a
95% interval. `Points` holds the point tables of all languages, for the experiments.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol

import numpy as np
import pandas as pd

from glotlab.arrays import Floats, Ints
from glotlab.order.intervals import Estimate, bootstrap_weights, on_one_split, over_repeats, over_same_units, ratio
from glotlab.order.labels import Labels
from glotlab.order.learning import Scores
from glotlab.order.variants import ModelSpec

MODEL = ["language", "learner", "vocab_size", "perturbation", "unit", "theta", "seed", "vocab_asked"]
TOKENIZATION = ["language", "learner", "vocab_asked", "vocab_size"]
POINT = ["perturbation", "unit", "theta"]


def controls_of(points: pd.DataFrame) -> dict[str, str]:
    """Each perturbation's control. A point table has that column only if some are not the original order."""
    return dict(zip(points["perturbation"], points["control"], strict=True)) if "control" in points else {}


def model_columns(models: Sequence[ModelSpec]) -> pd.DataFrame:
    rows = [vars(model.variant) | {"learner": model.learner, "vocab_asked": model.vocab_asked} for model in models]
    columns = ["learner", "perturbation", "unit", "theta", "seed", "vocab_asked"]
    return pd.DataFrame(rows, columns=columns).astype({"theta": float})


def sentence_table(language: str, sentences: Sequence[str], scores: Mapping[ModelSpec, Scores]) -> pd.DataFrame:
    """`sentences` is the study's test split. A sentence that a rule skips has a row of zeros.

    The columns after `nats` are there only if some model has them.
    """
    size, scored = len(sentences), list(scores.values())
    tests = {one.repeat: one.sentences or sentences for one in scored}
    words = {repeat: np.array([sentence.count(" ") + 1 for sentence in test]) for repeat, test in tests.items()}
    characters = {repeat: np.array(list(map(len, test))) for repeat, test in tests.items()}
    columns = {
        "sentence": np.tile(np.arange(1, size + 1), len(scored)),
        "tokens": np.concatenate([one.tokens for one in scored]),
        "words": np.concatenate([words[one.repeat] * (one.tokens > 0) for one in scored]),
        "characters": np.concatenate([characters[one.repeat] * (one.tokens > 0) for one in scored]),
        "nats": np.concatenate([one.nats for one in scored]),
    }
    if any(one.ngram_nats is not None for one in scored):
        absent = np.full(size, math.nan)
        columns["ngram_nats"] = np.concatenate([absent if one.ngram_nats is None else one.ngram_nats for one in scored])
    if any(tests):
        columns["repeat"] = np.repeat([one.repeat for one in scored], size)
    if any(one.control != "original" for one in scored):
        columns["control"] = np.repeat([one.control for one in scored], size)
    if any(one.changes for one in scored):
        counts = np.concatenate([one.changes or np.full((2, size), math.nan) for one in scored], axis=1)
        columns["changed_words"], columns["compared_words"] = counts
    models = model_columns(list(scores)).assign(language=language, vocab_size=[one.vocab_size for one in scored])
    return models[MODEL].iloc[np.repeat(models.index, size)].assign(**columns).reset_index(drop=True)


def is_whole(sentences: pd.DataFrame, language: str, models: Sequence[ModelSpec], test_size: int) -> bool:
    """Whether a per-sentence table has each test sentence once for each model, and nothing else."""
    if len(sentences) != len(models) * test_size or sentences["nats"].isna().any():
        return False
    expected = model_columns(models).assign(language=language)
    expected = expected.iloc[np.repeat(expected.index, test_size)].reset_index(drop=True)
    expected["sentence"] = np.tile(np.arange(1, test_size + 1), len(models))
    exact = expected.columns.drop("theta")  # θ is compared loosely, since CSV files keep only ten digits.
    same_theta = np.allclose(sentences["theta"], expected["theta"], rtol=1e-9, atol=0, equal_nan=True)
    return same_theta and bool((sentences[exact] == expected[exact]).all(axis=None))


def model_table(sentences: pd.DataFrame) -> pd.DataFrame:
    """Mean nats a token, and the same total in bits over units that do not depend on the tokenizer."""
    models = sentences[sentences["tokens"] > 0].groupby(MODEL, sort=False, dropna=False)
    totals = models[["tokens", "words", "characters", "nats"]].sum()
    bits = totals["nats"] / math.log(2)
    table = pd.DataFrame(
        {
            "surprisal": totals["nats"] / totals["tokens"],
            "bits_per_sentence": bits / models.size(),
            "bits_per_word": bits / totals["words"],
            "bits_per_character": bits / totals["characters"],
            "sentences": models.size(),
            "tokens": totals["tokens"],
        }
    ).reset_index()
    return table[[*table.columns.drop("vocab_asked"), "vocab_asked"]]


@dataclass(frozen=True, eq=False)
class ScoredPoints:
    """The per-sentence rows of one learner and vocabulary size, as arrays of [points, seeds, sentences]."""

    rows: pd.DataFrame  # All sentences of the first model, then all of the second, and so on.
    weights: Floats  # The bootstrap of the test sentences, as [sentences, resamples].
    corpus_size: int | None

    @cached_property
    def points(self) -> pd.DataFrame:
        """The columns that identify each point. If repeats differ in `vocab_size`, it is the lowest seed's."""
        return self._models.loc[self._members[:, 0]].filter([*TOKENIZATION, *POINT, "control"])

    @cached_property
    def tokens(self) -> Ints:
        """Each sentence's number of tokens in the original order, as [seeds, sentences]."""
        return self.column("tokens")[self.original]  # type: ignore[no-any-return]

    @cached_property
    def original(self) -> int:
        """The original order's place among the points."""
        return int((self.points["perturbation"] == "original").argmax())

    def column(self, name: str) -> np.ndarray:
        return self.rows[name].to_numpy().reshape(len(self._models), -1)[self._members]

    @cached_property
    def controls(self) -> list[int]:
        """The place of each point's control."""
        names = list(self.points["perturbation"])
        return [names.index(name) for name in self.points.get("control", ["original"] * len(names))]

    def nats(self, name: str = "nats") -> Floats:
        """A column of surprisals, adjusted so that each point's, over `tokens`, is its surprisal per token."""
        return over_same_units(self.column(name), self.column("tokens"), self.tokens)

    def per_token(self, nats: Floats) -> Floats:
        return ratio(nats, self.tokens)

    def estimate(self, nats: Floats, units: Ints) -> Estimate:
        if "repeat" not in self._models or self._models["repeat"].nunique() == 1:
            return on_one_split(nats, units[0], self.weights)
        if self.corpus_size is None:
            raise ValueError("an interval over repeats needs the size of the corpus")
        return over_repeats(nats, units, self.corpus_size)

    @cached_property
    def _models(self) -> pd.DataFrame:
        return self.rows[:: len(self.weights)].reset_index(drop=True)

    @cached_property
    def _members(self) -> Ints:
        """Each model's row in `_models`, as [points, seeds]."""
        by_point = self._models.sort_values("seed", kind="stable").groupby(POINT, sort=False, dropna=False)
        return np.array([group.index for _, group in by_point])


def scored_points(sentences: pd.DataFrame, resamples: int, seed: int, corpus_size: int | None) -> list[ScoredPoints]:
    weights = bootstrap_weights(sentences["sentence"].max(), resamples, "sentence bootstrap", seed)
    groups = sentences.groupby(["language", "learner", "vocab_asked"], sort=False)
    return [ScoredPoints(rows, weights, corpus_size) for _, rows in groups]


def point_table(sentences: pd.DataFrame, resamples: int, seed: int, corpus_size: int | None = None) -> pd.DataFrame:
    """One row for each learner, vocabulary and point, from one language's per-sentence table.

    `delta_low` and `delta_high` are a 95% interval, paired across points, and `interval_covers` names the random draws
    that it includes: see `intervals`. `delta_sentence` is ΔS in nats per sentence, which is comparable between
    languages on parallel text. Only repeats need `corpus_size`, the number of sentences that they are drawn from.
    """
    return pd.concat(map(_points, scored_points(sentences, resamples, seed, corpus_size)), ignore_index=True)


def _points(scored: ScoredPoints) -> pd.DataFrame:
    nats, totals = scored.nats(), scored.column("nats")
    is_kept, ones, characters = scored.column("tokens") > 0, np.ones_like(scored.tokens), scored.column("characters")
    by_sentence = over_same_units(totals, is_kept.astype(int), ones)
    delta = scored.estimate(nats - nats[scored.controls], scored.tokens)
    sentence = scored.estimate(by_sentence - by_sentence[scored.controls], ones)
    shares = {}
    if "changed_words" in scored.rows:  # Each is NaN for a perturbation that is not a rule.
        changed, compared = scored.column("changed_words"), scored.column("compared_words")
        shares["words_changed"] = ratio(changed, compared)
        shares["sentences_changed"] = ratio(np.sign(changed), is_kept)
        shares["sentences_skipped"] = np.where(np.isnan(shares["words_changed"]), np.nan, 1 - is_kept.mean(axis=(1, 2)))
    return scored.points.assign(
        seeds=nats.shape[1],
        surprisal=scored.per_token(nats),
        bits_per_character=ratio(totals, characters) / math.log(2),
        delta=delta.mean,
        delta_low=delta.low,
        delta_high=delta.high,
        delta_seed_sd=delta.seed_sd,
        delta_sentence=sentence.mean,
        delta_sentence_low=sentence.low,
        delta_sentence_high=sentence.high,
        interval_covers=delta.covers,
        ngram_surprisal=scored.per_token(scored.nats("ngram_nats")) if "ngram_nats" in scored.rows else math.nan,
        **shares,
    )


def select(points: pd.DataFrame, learner: str | None, vocab_sizes: Sequence[int]) -> pd.DataFrame:
    return points[(points["learner"] == learner) & points["vocab_asked"].isin(vocab_sizes)]


def word_curves(points: pd.DataFrame) -> pd.DataFrame:
    """The Mallows curve over whole words, with its two ends."""
    return points[(points["unit"] == "word") & points["perturbation"].isin(["original", "mallows", "reverse"])]


def extended_theta(curves: pd.DataFrame) -> "pd.Series[float]":
    """Each row's θ, with the original order and reversal as the limits θ = ∞ and θ = −∞."""
    return curves["theta"].fillna(curves["perturbation"].map({"original": np.inf, "reverse": -np.inf}))


def by_theta(curves: pd.DataFrame, value: str) -> pd.DataFrame:
    """A table of one value, with a row for each language and a column for each `extended_theta`."""
    wide = curves.assign(theta=extended_theta(curves)).pivot(index="language", columns="theta", values=value)
    return wide.reindex(curves["language"].unique())


class ExperimentScope(Protocol):
    """The part of `grid.Experiment` that says which rows of the point table are the experiment's."""

    @property
    def learner(self) -> str | None: ...

    def own_vocab_sizes(self) -> tuple[int, ...]: ...


@dataclass(frozen=True)
class Points:
    """What an experiment analyses: the point table of all languages, and the study's settings."""

    table: pd.DataFrame
    vocab_size: int
    labels: Labels
    alternative: str  # The alternative hypothesis of the tests, as SciPy names it.
    measures: pd.DataFrame  # The vocabulary measures, indexed by language.
    covariates: pd.DataFrame  # The treebanks' measures of freedom and the user's own numbers, indexed by language.
    breakdown: pd.DataFrame  # All languages' `breakdown_table`.
    losses: pd.DataFrame = field(default_factory=pd.DataFrame)  # All neural models' losses during training.

    @property
    def curves(self) -> pd.DataFrame:
        """The rows of every learner's Mallows curve."""
        return word_curves(self.table[self.table["vocab_asked"] == self.vocab_size])

    def of(self, experiment: ExperimentScope) -> pd.DataFrame:
        """The rows of the experiment's learner, at its vocabulary sizes."""
        return select(self.table, experiment.learner, experiment.own_vocab_sizes() or [self.vocab_size])
