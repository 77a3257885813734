"""The θ axis that the curves share."""

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike, NDArray

from glotlab.report.wording import exact

ENDS_NOTE = "The θ axis is logarithmic away from 0, and its ends are exact reversal and the original order."
LINEAR_WITHIN = 0.3  # the axis is linear near 0 and logarithmic beyond


class ThetaAxis:
    """Places θ on a page, with θ = ±∞ (the original order and reversal) one step past the ends."""

    def __init__(self, thetas: ArrayLike) -> None:
        sizes = np.abs(np.asarray(thetas, float))
        self.largest = max(1.0, sizes[np.isfinite(sizes)].max())
        self.end = np.arcsinh(self.largest / LINEAR_WITHIN) * 1.25 + 0.7

    def __call__(self, thetas: ArrayLike) -> NDArray[np.float64]:
        return np.asarray(np.clip(np.arcsinh(np.asarray(thetas, float) / LINEAR_WITHIN), -self.end, self.end))

    def label(self, ax: Axes) -> None:
        powers = [10**k for k in range(3) if 10**k <= self.largest / 2 or k == 0]
        ticks = [-np.inf, *(-power for power in reversed(powers)), 0, *powers, np.inf]
        ax.set_xticks(self(ticks), ["rev.", *map(exact, ticks[1:-1]), "orig."])
        ax.set_xlim(-1.1 * self.end, 1.1 * self.end)
        ax.set_xlabel("θ", labelpad=0)
