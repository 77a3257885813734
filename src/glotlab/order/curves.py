"""S(θ) and ΔS(θ) = S(θ) − S(original), with seeds averaged."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from glotlab.order.variants import Variant
from glotlab.seeds import stream

POINT = ["perturbation", "theta"]


def language_curve(sentences: pd.DataFrame, resamples: int, seed: int) -> pd.DataFrame:
    """One row a point of the curve, from one language's per-sentence table.

    `delta_low` and `delta_high` are a 95% percentile interval from resampling the test sentences, the same ones
    for every point. It covers the choice of test sentences, not the luck of a seed.
    """
    language = sentences["language"].iloc[0]
    points = sentences.groupby(POINT, sort=False, dropna=False)
    curve = points["seed"].nunique().reset_index(name="seeds")
    nats = np.array([rows.groupby("sentence")["nats"].mean() for _, rows in points])  # [points, sentences]
    tokens = sentences.groupby("sentence")["tokens"].first().to_numpy()
    extra = nats - nats[curve["perturbation"] == "original"]

    rng = stream("sentence bootstrap", seed, language)
    weights = rng.multinomial(len(tokens), np.full(len(tokens), 1 / len(tokens)), resamples).T
    low, high = np.quantile(extra @ weights / (tokens @ weights), [0.025, 0.975], axis=1)
    curve.insert(0, "language", language)
    curve.insert(1, "vocab_size", sentences["vocab_size"].iloc[0])
    return curve.assign(
        surprisal=nats.sum(axis=1) / tokens.sum(),
        delta=extra.sum(axis=1) / tokens.sum(),
        delta_low=low,
        delta_high=high,
    )


def by_theta(curves: pd.DataFrame, value: str) -> pd.DataFrame:
    """Languages by θ. The original order and reversal are the limits θ = ∞ and θ = −∞."""
    theta = curves["theta"].fillna(curves["perturbation"].map({"original": np.inf, "reverse": -np.inf}))
    wide = curves.assign(theta=theta).pivot(index="language", columns="theta", values=value)
    return wide.reindex(curves["language"].unique())


def is_whole(sentences: pd.DataFrame, language: str, variants: Sequence[Variant], test_size: int) -> bool:
    """Whether a per-sentence table has each test sentence once for each variant, and nothing else."""
    expected = [
        (
            language,
            variant.perturbation,
            f"{np.nan if variant.theta is None else variant.theta:.10g}",
            variant.seed,
            i,
        )
        for variant in variants
        for i in range(1, test_size + 1)
    ]
    columns = sentences.assign(theta=sentences["theta"].map("{:.10g}".format))[["language", *POINT, "seed", "sentence"]]
    return list(columns.itertuples(index=False, name=None)) == expected and bool(sentences["nats"].notna().all())
