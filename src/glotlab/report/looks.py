"""How a language looks in every figure. Colour is never the only cue: each also has a marker, and is named."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

# Cool and warm, found by a search for the colours farthest apart under each kind of colour blindness.
COLOURS = {
    "fixed": ["#43C0DE", "#3348BA", "#1A8885", "#8C88EC", "#343357"],
    "free": ["#DAAA3E", "#ED896C", "#BD4C0A", "#572625", "#995238"],
}
MARKERS = "os^DvP<X>p*"  # no two of 110 languages share both colour and marker


@dataclass(frozen=True)
class Look:
    colour: str
    marker: str
    order: str | None

    @property
    def point(self) -> dict[str, Any]:
        """Arguments of `plot`. A free-order language is hollow."""
        face = "white" if self.order == "free" else self.colour
        return {"color": self.colour, "marker": self.marker, "markerfacecolor": face}


Looks = Mapping[str, Look]


def looks_of(languages: Iterable[str], orders: Mapping[str, str]) -> dict[str, Look]:
    """The same languages and labels get the same looks, in whatever order they come."""
    languages = list(languages)
    mixed = [colour for pair in zip(*COLOURS.values(), strict=True) for colour in pair]
    looks: dict[str, Look] = {}
    for name in sorted(set(languages), key=lambda name: (orders.get(name, "unlabelled"), name)):
        own, used = COLOURS.get(orders.get(name, ""), []), [look.colour for look in looks.values()]
        colour = min([*own, *mixed], key=used.count)  # another group's colour, before any is repeated
        marks = [look.marker for look in looks.values()]
        taken = [look.marker for look in looks.values() if look.colour == colour]
        looks[name] = Look(colour, min(sorted(MARKERS, key=marks.count), key=taken.count), orders.get(name))
    return {name: looks[name] for name in languages}


def word_orders(languages: pd.DataFrame) -> dict[str, str]:
    labelled = languages.dropna(subset="word_order")
    return dict(zip(labelled["language"], labelled["word_order"], strict=True))


def keys(looks: Looks) -> list[Line2D]:
    return [Line2D([], [], markersize=5, label=name, **look.point) for name, look in looks.items()]


def key_note(looks: Looks) -> str:
    return "Hollow markers are the free-order languages. " * any(look.order == "free" for look in looks.values())


def scatter_languages(ax: Axes, languages: pd.DataFrame, x: str, y: str, looks: Looks) -> None:
    """A named point for each language."""
    places = languages[[x, y]].to_numpy(float)
    for name, place in zip(languages["language"], places, strict=True):
        ax.plot(*place, markersize=7, markeredgewidth=1.5, **looks[name].point)
        away = (place - places) / (np.ptp(places, axis=0) + 1e-12)
        right, up = away[np.argsort(np.hypot(*away.T))[:2][-1]] >= 0  # the side far from the nearest neighbour
        side: dict[str, Any] = {"ha": "left" if right else "right", "va": "center"}
        ax.annotate(name, tuple(place), (6 if right else -6, 5 if up else -5), textcoords="offset points", **side)
    ax.margins(0.14)
