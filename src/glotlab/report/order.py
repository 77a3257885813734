"""Figures of the word-order study."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike, NDArray

from glotlab.order.curves import by_theta
from glotlab.report.style import BLUE, GREY, INK, ORANGE, heading, panels

WORD_ORDER_COLOURS = {"fixed": BLUE, "free": ORANGE}
LINEAR_WITHIN = 0.3  # the θ axis is linear near 0 and logarithmic beyond


class ThetaAxis:
    """Places θ on a page, with θ = ±∞ (the original order and reversal) one step past the ends."""

    def __init__(self, thetas: ArrayLike) -> None:
        sizes = np.abs(np.asarray(thetas, float))
        self.largest = max(1.0, sizes[np.isfinite(sizes)].max())
        self.end = np.arcsinh(self.largest / LINEAR_WITHIN) + 1.4

    def __call__(self, thetas: ArrayLike) -> NDArray[np.float64]:
        return np.asarray(np.clip(np.arcsinh(np.asarray(thetas, float) / LINEAR_WITHIN), -self.end, self.end))

    def label(self, ax: Axes) -> None:
        powers = [10**k for k in range(3) if 10**k <= self.largest]
        ticks = [-np.inf, *(-power for power in reversed(powers)), 0, *powers, np.inf]
        names = ["reversed", *(f"{tick}".replace("-", "−") for tick in ticks[1:-1]), "original"]
        ax.set_xticks(self(ticks), names, fontsize=8)
        ax.set_xlim(-1.15 * self.end, 1.15 * self.end)
        ax.set_xlabel("θ", labelpad=0)


def delta_figure(curves: pd.DataFrame, languages: pd.DataFrame, scale: str) -> Figure:
    """ΔS(θ), a panel for each language. `languages` is indexed by language."""
    delta, low, high = (by_theta(curves, name) for name in ("delta", "delta_low", "delta_high"))
    orders = languages["word_order"].fillna("").loc[delta.index]
    figure, axes = panels(
        [f"{name}  ({order} order)" if order else f"{name}" for name, order in orders.items()], sharey=True
    )
    axis = ThetaAxis(delta.columns)
    x = axis(delta.columns)
    for ax, language in zip(axes, delta.index, strict=True):
        colour = WORD_ORDER_COLOURS.get(orders[language], INK)
        ax.axhline(0, color=GREY, linewidth=0.6)
        ax.plot(x, delta.T, color="#e3e3e3", linewidth=0.8, zorder=1)
        ax.fill_between(x, low.loc[language], high.loc[language], color=colour, alpha=0.25, linewidth=0, zorder=2)
        ax.plot(x, delta.loc[language], "o-", color=colour, markersize=3, linewidth=1.3)
        axis.label(ax)
    figure.supylabel("ΔS (nats a token)", fontsize=9)
    heading(
        figure,
        "Extra surprisal as word order is disturbed",
        f"θ = 0 is a uniformly random order. Bands are 95% intervals over test sentences, and leave out the "
        f"variation between seeds. Grey lines are the other languages. {scale}",
    )
    return figure


def pls_figure(predictions: pd.DataFrame, fits: pd.DataFrame, baselines: pd.DataFrame, scale: str) -> Figure:
    """Each language's observed curve, and the one predicted by a model that never saw it."""
    titles = [f"{row.language}  (R² {row.loo_r2:.2f})".replace("R² -", "R² −") for row in fits.itertuples()]
    figure, axes = panels(titles, sharey=True)
    axis = ThetaAxis(predictions["theta"])
    for ax, language in zip(axes, fits["language"], strict=True):
        rows = predictions[predictions["language"] == language]
        others = predictions[predictions["language"] != language].groupby("theta")["observed"].mean()
        x = axis(rows["theta"])
        ax.plot(axis(others.index), others, ":", color=GREY, linewidth=1.2, label="mean of the other languages")
        ax.plot(x, rows["observed"], "o-", color=INK, markersize=3, linewidth=1.2, label="observed")
        ax.plot(x, rows["held_out"], "s--", color=ORANGE, markersize=3, linewidth=1.2, label="predicted, held out")
        axis.label(ax)
    figure.legend(*axes[0].get_legend_handles_labels(), loc="upper right", ncols=3, borderaxespad=0.1)
    figure.supylabel("S (nats a token)", fontsize=9)
    skill = "; ".join(
        f"{str(row.predictors).replace('_', '/')} {row.q2:.2f} (p = {row.p:.2g})".replace("-", "−")
        for row in baselines.query("target == 'surprisal'").itertuples()
    )
    heading(
        figure,
        "Curves predicted from vocabulary",
        f"R² is against the language's own mean. Q² against the mean of the other languages, by predictor: {skill}. "
        f"{scale}",
    )
    return figure
