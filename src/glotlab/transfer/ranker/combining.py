"""Several tables of one task as one. They may differ in their languages, and in how hard each finds a target."""

import numpy as np
import pandas as pd

from glotlab.transfer.ranker.grouping import group_means, group_numbers

ROUNDS = 50  # of alternating means. The offsets settle sooner, the more sources the tables share


def combined(scores: pd.DataFrame) -> pd.DataFrame:
    """A row a pair, from the columns source, target, score and origin, which names the table.

    A pair that every table of its target has gets their mean. Where some lack it, the mean of the others would carry
    their level, so each table's offset for that target is taken out: score = pair + offset, by least squares.
    """
    pair, target = group_numbers(scores, ["target", "source"]), group_numbers(scores, ["target"])
    row = group_numbers(scores, ["target", "origin"])  # a target in one table
    values, offsets = scores["score"].to_numpy(float), np.zeros(row.max() + 1)
    for _ in range(ROUNDS):
        offsets = group_means(values - group_means(values - offsets[row], pair)[pair], row)
    target_of_row = target[np.unique(row, return_index=True)[1]]
    offsets -= group_means(offsets, target_of_row)[target_of_row]
    pairs = scores[["source", "target"]].drop_duplicates().sort_values(["target", "source"], ignore_index=True)
    return pairs.assign(score=group_means(values - offsets[row], pair))


def combined_from_others(scores: pd.DataFrame) -> "pd.Series[float]":
    """For each row, the pair's combined score in the other tables, or NaN if they lack it."""
    found = pd.Series(np.nan, scores.index)
    for _, own in scores.groupby("origin"):
        if len(others := scores.drop(own.index)):
            found[own.index] = own[["source", "target"]].merge(combined(others), how="left")["score"].to_numpy()
    return found
