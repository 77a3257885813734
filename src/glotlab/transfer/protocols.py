"""Ways to hold pairs out, as scikit-learn splitters whose `groups` is [pairs, 2]: source and target."""

from collections.abc import Iterator
from typing import Any, Protocol

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Fold = tuple[NDArray[np.intp], NDArray[np.intp]]


class Splitter(Protocol):
    def split(self, X: object, y: object, groups: NDArray[Any]) -> Iterator[Fold]: ...


class LeaveOneLanguageOut:
    """A fold hides every pair that touches one language, so each pair is predicted twice."""

    def languages(self, groups: NDArray[Any]) -> list[Any]:
        """The hidden language of each fold: sources in the order they appear, then any other targets."""
        return list(pd.unique(groups.ravel(order="F")))

    def split(self, X: object, y: object, groups: NDArray[Any]) -> Iterator[Fold]:
        for language in self.languages(groups):
            hidden = (groups == language).any(axis=1)
            yield np.flatnonzero(~hidden), np.flatnonzero(hidden)

    def get_n_splits(self, X: object, y: object, groups: NDArray[Any]) -> int:
        return len(self.languages(groups))
