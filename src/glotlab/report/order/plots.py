"""What the word-order figures share: each language's colour and marker, plots by language, and the θ axis."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from numpy.typing import ArrayLike, NDArray

from glotlab.order.curves import extended_theta
from glotlab.report.point_labels import label_point
from glotlab.report.style import FAINT, legend
from glotlab.report.wording import exact

# Fixed order has cool colours and free order warm ones, chosen to be far apart for readers with colour blindness.
COLOURS = {
    "fixed": ["#43C0DE", "#3348BA", "#1A8885", "#8C88EC", "#343357"],
    "free": ["#DAAA3E", "#ED896C", "#BD4C0A", "#572625", "#995238"],
}
MARKERS = "os^DvP<X>p*"  # With these, up to 110 languages differ in colour or in marker.
ENDS_NOTE = "The θ axis is logarithmic away from 0, and its ends are exact reversal and the original order."
MANY = 12  # With more languages than this, figures grow or change how they label them.
ROOM_FOR_MANY = 3  # the width in inches that a panel needs in order to label more than MANY points
LEADER: dict[str, Any] = {"arrowstyle": "-", "linestyle": ":", "linewidth": 0.8, "relpos": (0, 0.5), "patchA": None}
LINEAR_WITHIN = 0.3  # The θ axis is linear up to this distance from 0, and logarithmic beyond.


@dataclass(frozen=True)
class Look:
    """How one language is drawn."""

    colour: str
    marker: str
    order: str | None  # free, fixed, or None if it has no label

    @property
    def point(self) -> dict[str, Any]:
        """Keyword arguments for `Axes.plot`. A free-order language has a hollow marker."""
        face = "white" if self.order == "free" else self.colour
        return {"color": self.colour, "marker": self.marker, "markerfacecolor": face}


Looks = Mapping[str, Look]


def looks_of(languages: Iterable[str], orders: Mapping[str, str]) -> dict[str, Look]:
    """Assign colours and markers. They depend on the set of languages and their labels, and not on their order."""
    languages = list(languages)
    mixed = [colour for pair in zip(*COLOURS.values(), strict=True) for colour in pair]
    looks: dict[str, Look] = {}
    for name in sorted(set(languages), key=lambda name: (orders.get(name, "unlabelled"), name)):
        own, used = COLOURS.get(orders.get(name, ""), []), [look.colour for look in looks.values()]
        colour = min([*own, *mixed], key=used.count)  # Use the other group's colours before repeating one.
        marks = [look.marker for look in looks.values()]
        taken = [look.marker for look in looks.values() if look.colour == colour]
        looks[name] = Look(colour, min(sorted(MARKERS, key=marks.count), key=taken.count), orders.get(name))
    return {name: looks[name] for name in languages}


def legend_keys(looks: Looks) -> list[Line2D]:
    return [Line2D([], [], markersize=5, label=name, **look.point) for name, look in looks.items()]


def scatter_languages(ax: Axes, languages: pd.DataFrame, x: str, y: str, looks: Looks) -> None:
    """Draw a labelled point for each language. If the panel is too small for the labels, add a legend instead."""
    places, figure = languages[[x, y]].to_numpy(float), ax.figure
    has_room = len(looks) <= MANY or ax.bbox.width >= ROOM_FOR_MANY * figure.dpi
    if not has_room and isinstance(figure, Figure) and not figure.legends:
        legend(figure, legend_keys(looks))
    for name, place in zip(languages["language"], places, strict=True):
        ax.plot(*place, markersize=7 if has_room else 5, markeredgewidth=1.5, **looks[name].point)
        if has_room and np.isfinite(place).all():
            label_point(ax, name, place[0], place[1], 8.5 if len(places) <= MANY else 8)
    ax.margins(0.14)


def name_lines(ax: Axes, points: pd.DataFrame, x: str, y: str, looks: Looks) -> None:
    """With many languages, label each line at the right of the axes, in the order of the lines' last values."""
    if len(looks) <= MANY:
        return
    ends = points.sort_values(x, kind="stable").groupby("language").last().sort_values(y, kind="stable")
    for height, (name, end) in zip(np.linspace(0.02, 0.98, len(ends)), ends.iterrows(), strict=True):
        line = LEADER | {"color": looks[str(name)].colour}
        ax.annotate(str(name), (end[x], end[y]), (1.1, height), "data", "axes fraction", line, size=8, va="center")


def rows_height(looks: Looks) -> float:
    """The height in inches that `language_rows` needs."""
    return max(1.8, 0.9 + 0.18 * len(looks))


def language_rows(ax: Axes, looks: Looks, values: ArrayLike, bars: tuple[ArrayLike, ArrayLike] | None = None) -> None:
    """A named row for each language, in the order of `looks`, with a point at its value and a bar if given."""
    places = np.arange(len(looks))
    ax.hlines(places, 0, 1, transform=ax.get_yaxis_transform(), color=FAINT, linewidth=0.6, zorder=0)
    if bars:
        ax.hlines(places, *bars, colors=[look.colour for look in looks.values()], linewidth=1.3)
    for place, value, look in zip(places, np.asarray(values, float), looks.values(), strict=True):
        ax.plot(value, place, markersize=5, **look.point)
    if (spec := ax.get_subplotspec()) and spec.is_first_col():
        ax.set_yticks(places, list(looks))
        ax.tick_params(axis="y", length=0)
    else:
        ax.yaxis.set_visible(False)
    ax.set_ylim(len(looks) - 0.5, -0.5)
    ax.locator_params(axis="x", nbins=4)


class ThetaAxis:
    """Maps θ to an x coordinate, with θ = ±∞ (the original order and reversal) one step past the ends."""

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


def draw_curve(ax: Axes, axis: ThetaAxis, rows: pd.DataFrame, **line: Any) -> None:
    """Draw one language's ΔS, with its interval."""
    rows = rows.assign(place=axis(extended_theta(rows))).sort_values("place")
    ax.fill_between(rows["place"], rows["delta_low"], rows["delta_high"], color=line["color"], alpha=0.25, linewidth=0)
    ax.plot(rows["place"], rows["delta"], markersize=3, markeredgewidth=0.8, **line)
