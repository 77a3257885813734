"""How well predictions choose a source for one target. Tied predictions count as the mean over their orders."""

import numpy as np
import pandas as pd

from glotlab.arrays import Floats, Numbers

TOP, RELEVANT = 3, 10
DECIMALS = 12  # Values are rounded to these before they are ranked, since rounding error must not break a tie.
QUALITIES = ["ndcg3", "spearman", "regret"]


def target_quality(predictions: pd.DataFrame) -> pd.DataFrame:
    """A row for each target with several sources, from the columns target, score and predicted."""
    rows = {
        target: quality(own["score"].to_numpy(), own["predicted"].to_numpy())
        for target, own in predictions.groupby("target", sort=False)
        if len(own) > 1
    }
    return pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="target"), QUALITIES, float)


def quality(score: Floats, predicted: Floats) -> tuple[float, float, float]:
    """NDCG@3, Spearman's correlation, and regret: the best score minus that of the source chosen.

    Predictions that are all equal have a correlation of 0. Scores that are all equal offer no choice, and give NaN.
    """
    if np.ptp(score) == 0:
        return np.nan, np.nan, np.nan
    predicted = np.round(predicted / np.ptp(score), DECIMALS)
    spearman = np.corrcoef(ranks(score), ranks(predicted))[0, 1] if np.ptp(predicted) else 0.0
    regret = score.max() - score[predicted == predicted.max()].mean()
    return float(ndcg(score, predicted)), float(spearman), float(regret)


def ndcg(score: Floats, predicted: Floats) -> Floats:
    """NDCG@3 with LangRank's gains, for `predicted` as [sources], or for each column of [sources, models]."""
    gains, (ahead, tied) = 2.0 ** relevance(score) - 1, _ahead_and_tied(predicted)
    places = np.arange(len(score))
    discounts = (places < TOP) / np.log2(places + 2)
    sums = np.cumsum([0, *discounts])
    return np.asarray(gains @ ((sums[ahead + tied] - sums[ahead]) / tied) / (np.sort(gains)[::-1] @ discounts))


def relevance(score: Floats) -> Numbers:
    """LangRank's: 10 for the best source, down to 1 for the tenth, and 0 after. Tied scores share the better."""
    return np.maximum(RELEVANT - _ahead_and_tied(score)[0], 0)


def ranks(values: Floats) -> Floats:
    """1 for the greatest. Ties share the mean."""
    ahead, tied = _ahead_and_tied(values)
    return ahead + (tied + 1) / 2


def _ahead_and_tied(values: Floats) -> tuple[Numbers, Numbers]:
    """For each value, how many in its column are greater, and how many are equal, itself included."""
    return (values[:, None] < values).sum(axis=1), (values[:, None] == values).sum(axis=1)
