"""The look that all figures share."""

import io
import itertools
import math
import textwrap
from collections.abc import Mapping, Sequence

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

# From Okabe and Ito's palette, which readers with colour blindness can tell apart.
BLUE, ORANGE, GREY, INK = "#0072B2", "#D55E00", "#777777", "#222222"
WORD_ORDER_COLOURS = {"fixed": BLUE, "free": ORANGE}
PANELS_ACROSS = 5

mpl.rcParams.update(
    {
        "font.size": 9,
        "axes.titlesize": 10,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "legend.frameon": False,
        "text.parse_math": False,  # users' text stays text
        "figure.constrained_layout.use": True,
    }
)


def panels(titles: Sequence[str], *, sharey: bool) -> tuple[Figure, list[Axes]]:
    """A small panel for each title, in rows."""
    across = min(PANELS_ACROSS, len(titles))
    down = math.ceil(len(titles) / across)
    figure = Figure(figsize=(max(8.0, 2.5 * across), 2.3 * down + 1.3))
    axes = list(figure.subplots(down, across, sharey=sharey, squeeze=False).flat)
    for unused in axes[len(titles) :]:
        unused.remove()
    for ax, title in zip(axes, titles, strict=False):
        ax.set_title(title, loc="left")
    return figure, axes[: len(titles)]


def heading(figure: Figure, title: str, note: str) -> None:
    """A title above the figure, and under it what a reader needs in order not to misread it."""
    figure.suptitle(title, x=0.005, ha="left", fontsize=12, fontweight="bold")
    wrapped = textwrap.fill(note, round(15 * figure.get_figwidth()))
    figure.supxlabel(wrapped, x=0.005, ha="left", fontsize=8.5, color="#555555")


def colour_of(language: object, orders: Mapping[str, str]) -> str:
    return WORD_ORDER_COLOURS.get(orders.get(str(language), ""), INK)


def word_orders(languages: pd.DataFrame) -> dict[str, str]:
    labelled = languages.dropna(subset="word_order")
    return dict(zip(labelled["language"], labelled["word_order"], strict=True))


def order_legend(ax: Axes, orders: Mapping[str, str]) -> None:
    present = [order for order in WORD_ORDER_COLOURS if order in orders.values()]
    lines = [Line2D([], [], color=WORD_ORDER_COLOURS[order], label=f"{order} order") for order in present]
    ax.legend(handles=lines, fontsize=8)


def scatter_languages(ax: Axes, languages: pd.DataFrame, x: str, y: str) -> None:
    """A named point for each language: its colour is the word order, and its shape the family."""
    orders, shapes = word_orders(languages), []
    families = languages.groupby(languages["family"].fillna(""), sort=False)
    for (family, rows), marker in zip(families, itertools.cycle("osD^vPX*")):
        ax.scatter(rows[x], rows[y], c=[colour_of(name, orders) for name in rows["language"]], marker=marker)
        if family:
            shapes.append(Line2D([], [], color=GREY, marker=marker, linestyle="", label=str(family)))
    places = languages[[x, y]].to_numpy(float)
    for name, place in zip(languages["language"], places, strict=True):
        away = (place - places) / (np.ptp(places, axis=0) + 1e-12)
        nearest = away[np.argsort(np.hypot(*away.T))[:2][-1]]  # the name goes on the side far from this neighbour
        offset = tuple(np.where(nearest < 0, -1, 1) * (9, 7))
        ax.annotate(name, tuple(place), xytext=offset, textcoords="offset points", ha="center", va="center")
    ax.margins(0.12)
    colours = [Patch(color=WORD_ORDER_COLOURS[order], label=f"{order} order") for order in sorted(set(orders.values()))]
    ax.legend(handles=shapes + colours, fontsize=8, loc="upper center", bbox_to_anchor=(0.5, -0.14), ncols=3)


def span(counts: Sequence[int]) -> str:
    return f"{min(counts):,}" + (f" to {max(counts):,}" if max(counts) > min(counts) else "")


def render(figure: Figure, kind: str = "png") -> bytes:
    content = io.BytesIO()
    figure.savefig(content, format=kind, dpi=110, metadata={"Software": None} if kind == "png" else None)
    return content.getvalue()
