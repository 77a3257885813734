"""Statistics within groups of rows, such as the pairs of each target.

They use NumPy and not pandas' `groupby`, because they run many times in every fold. `group` gives each row's group as a
number from 0, and no group is empty.
"""

import numpy as np
import pandas as pd

from glotlab.arrays import Floats, Numbers


def group_numbers(rows: pd.DataFrame, keys: list[str]) -> Numbers:
    """Each row's group number. Groups are numbered in the sorted order of the keys' values."""
    return np.asarray(rows.groupby(keys).ngroup(), np.intp)


def rows_by_number(numbers: Numbers) -> list[Numbers]:
    """For each distinct number, in ascending order, the indices of the rows that have it."""
    order = np.argsort(numbers, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(numbers[order])) + 1)


def group_means(values: Floats, group: Numbers) -> Floats:
    """The mean of each group."""
    return np.bincount(group, values) / np.bincount(group)


def centred(values: Floats, group: Numbers) -> Floats:
    """Each value minus the mean of its group. A group of equal values gives exact zeros, whatever their size."""
    values = values - values[np.unique(group, return_index=True)[1]][group]
    return values - group_means(values, group)[group]


def group_deviations(values: Floats, group: Numbers) -> Floats:
    """The standard deviation of each group."""
    return np.sqrt(group_means(centred(values, group) ** 2, group))


def standardised(values: Floats, group: Numbers) -> Floats:
    """The z-scores within each group. A group of equal values gives zeros."""
    deviations = group_deviations(values, group)
    return centred(values, group) / np.where(deviations > 0, deviations, 1)[group]
