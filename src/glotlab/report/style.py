"""The look that all figures share."""

import io
import math
import textwrap
from collections.abc import Sequence

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

# From Okabe and Ito's palette, which readers with colour blindness can tell apart.
BLUE, ORANGE, GREY, INK = "#0072B2", "#D55E00", "#777777", "#222222"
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


def span(counts: Sequence[int]) -> str:
    return f"{min(counts):,}" + (f" to {max(counts):,}" if max(counts) > min(counts) else "")


def notice(text: str) -> Figure:
    """Stands in for a figure that this run cannot give."""
    figure = Figure(figsize=(8, 1))
    figure.text(0.5, 0.5, textwrap.fill(text, 110), ha="center", va="center")
    return figure


def png(figure: Figure) -> bytes:
    content = io.BytesIO()
    figure.savefig(content, format="png", dpi=130, metadata={"Software": None})
    return content.getvalue()
