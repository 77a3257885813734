"""Statistics within groups of rows, such as the pairs of each target. They run in every fold, and must be quick.

`group` gives each row's group as a number from 0, and no group is empty.
"""

import numpy as np
import pandas as pd

from glotlab.arrays import Floats, Numbers


def group_numbers(rows: pd.DataFrame, keys: list[str]) -> Numbers:
    """Each row's group, in the sorted order of the keys' values."""
    return np.asarray(rows.groupby(keys).ngroup(), np.intp)


def rows_by_number(numbers: Numbers) -> list[Numbers]:
    """The rows of each number, in the order of the numbers."""
    order = np.argsort(numbers, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(numbers[order])) + 1)


def group_means(values: Floats, group: Numbers) -> Floats:
    """[groups]."""
    return np.bincount(group, values) / np.bincount(group)


def centred(values: Floats, group: Numbers) -> Floats:
    """Each value less the mean of its group. A group of equal values gives exact zeros, whatever their size."""
    values = values - values[np.unique(group, return_index=True)[1]][group]
    return values - group_means(values, group)[group]


def group_deviations(values: Floats, group: Numbers) -> Floats:
    """[groups]: standard deviations."""
    return np.sqrt(group_means(centred(values, group) ** 2, group))


def standardised(values: Floats, group: Numbers) -> Floats:
    """With mean 0 and standard deviation 1 in each group, or all zeros in a group of equal values."""
    deviations = group_deviations(values, group)
    return centred(values, group) / np.where(deviations > 0, deviations, 1)[group]
