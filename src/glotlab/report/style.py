"""The look that all figures share, and how one becomes a file."""

import io
import math
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from numpy.typing import ArrayLike

from glotlab.report.display_names import DEFAULT
from glotlab.report.png import Pixels, small_png
from glotlab.report.point_labels import place_labels

# From Okabe and Ito's palette, which is safe for readers with colour blindness. Languages have theirs in `looks`.
BLUE, ORANGE, GREEN, PINK = "#0072B2", "#D55E00", "#009E73", "#CC79A7"
INK, GREY, FAINT = "#222222", "#777777", "#e6e6e6"
SERIES = [(BLUE, "o"), (ORANGE, "s"), (INK, "^"), (GREEN, "D"), (PINK, "v")]
BASELINE_LINE: dict[str, Any] = {"color": GREY, "linestyle": "--", "linewidth": 1, "label": "no features"}
WIDTH, DPI = 10.0, 150  # inches, which the page shows at two thirds of the pixels
PANELS_ACROSS, MANY_PANELS = 5, 20  # Beyond that many, a row takes one more.
TITLE_HEIGHT, NOTE_LINE = 0.4, 0.16  # inches

mpl.rcdefaults()  # A user's matplotlibrc would otherwise change the committed files.
mpl.rcParams.update(
    {
        "font.size": 9,
        "axes.titlesize": 9.5,
        "axes.titlelocation": "left",
        "axes.titley": 1.0,  # Otherwise every draw measures the ticks to place the title.
        "axes.edgecolor": GREY,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "figure.labelsize": 9,
        "legend.fontsize": 8.5,
        "legend.frameon": False,
        "legend.columnspacing": 1.2,
        "legend.handletextpad": 0.4,
        "lines.linewidth": 1.3,
        "lines.markersize": 3.5,
        "pdf.fonttype": 42,  # This is TrueType. Publishers refuse the default, Type 3.
        "ps.fonttype": 42,  # The PDF backend reads this too, and would otherwise embed Greek letters as a second font.
        "svg.hashsalt": "glotlab",
        "text.parse_math": False,  # A dollar sign in a user's name for a language is not TeX.
    }
)
mpl.rc("xtick", labelsize=8, color=GREY, labelcolor=INK)
mpl.rc("ytick", labelsize=8, color=GREY, labelcolor=INK)


@dataclass(frozen=True)
class Drawing:
    figure: Figure
    title: str
    note: str  # what a reader needs in order not to misread it

    @cached_property
    def pixels(self) -> Pixels:
        """The figure alone, without the title and the note."""
        return _pixels(self.figure)


def canvas(height: float, width: float = WIDTH) -> Figure:
    return Figure(figsize=(width, round(height, 1)), dpi=DPI, layout="constrained")


def row(figure: Figure, count: int, *, shared: bool = False, widths: Sequence[float] | None = None) -> list[Axes]:
    return list(figure.subplots(1, count, sharey=shared, width_ratios=widths, squeeze=False).flat)


def panels(titles: Sequence[str], measure: str) -> tuple[Figure, list[Axes]]:
    """A small panel for each title, in rows, all on one scale."""
    across = min(PANELS_ACROSS + (len(titles) > MANY_PANELS), len(titles))
    down = math.ceil(len(titles) / across)
    figure = canvas(1.9 * down + 0.7, min(WIDTH, 4 + 2 * across))
    axes = list(figure.subplots(down, across, sharey=True, squeeze=False).flat)
    letters = round(11 * figure.get_figwidth() / across) + 2
    for unused in axes[len(titles) :]:
        unused.remove()
    for ax in axes[: len(titles) - across]:  # Only the panel at the foot of a column names its x axis.
        ax.xaxis.label.set_visible(False)
        ax.xaxis.set_label_coords(0, 0)  # Otherwise every draw measures the ticks to place it.
    for ax, title in zip(axes, titles, strict=False):
        ax.set_title("\n".join(textwrap.fill(line, letters) for line in title.splitlines()))
        ax.locator_params(axis="y", nbins=5)
    figure.supylabel(f"{measure} (nats per token)")
    return figure, axes[: len(titles)]


def legend(figure: Figure, handles: Sequence[Artist]) -> None:
    labels = [str(handle.get_label()) for handle in handles]
    widths = [0.5 + 0.07 * len(label) for label in labels]  # inches, roughly
    columns = len(labels) if sum(widths) < figure.get_figwidth() else max(1, int(figure.get_figwidth() / max(widths)))
    columns = math.ceil(len(labels) / math.ceil(len(labels) / columns))  # rows of equal length
    figure.set_figheight(figure.get_figheight() + 0.2 * (math.ceil(len(labels) / columns) - 1))
    figure.legend(handles, labels, loc="outside lower center", ncols=columns)


def legend_below(ax: Axes, columns: int, drop: float = 0.07) -> None:
    ax.legend(loc="upper center", bbox_to_anchor=(0.5, -drop), ncols=columns, fontsize=8)


def dot_plot(
    ax: Axes, names: Sequence[str], series: Mapping[str, ArrayLike], baseline: ArrayLike | None = None
) -> None:
    """Draw a line for each name, with a dot for each series. Squares are hollow, so that they hide no equal value."""
    places = range(len(names))
    for (colour, marker), (label, values) in zip(SERIES, series.items(), strict=False):
        face, size = ("none", 40) if marker == "s" else (colour, 18)
        ax.scatter(values, places, size, facecolor=face, edgecolor=colour, marker=marker, label=label, zorder=3)
    if baseline is not None:
        ax.scatter(baseline, places, color=GREY, marker="|", s=110, label="no features", zorder=2)
    ax.set_yticks(places, names)
    ax.set_ylim(len(names) - 0.5, -0.5)
    ax.grid(axis="y", color=FAINT)
    ax.set_axisbelow(True)
    legend_below(ax, 2)


def jitter(count: int) -> np.ndarray:
    """Offsets between −0.25 and 0.25. Steps of the golden ratio spread them evenly, with no random draw."""
    return (np.arange(count) * 0.618 % 1 - 0.5) * 0.5


def render(drawing: Drawing, kind: str = "png") -> bytes:
    """A PNG shows the title and the note. A PDF or SVG gets its caption from a paper, and has them as metadata."""
    if kind == "png":
        pixels = np.vstack([_title_band(drawing), drawing.pixels, _note_band(drawing)])
        return small_png(pixels, {"Title": drawing.title, "Description": drawing.note})
    _fix_layout(drawing.figure)
    note, date = {"pdf": ("Subject", "CreationDate"), "svg": ("Description", "Date")}[kind]
    content = io.BytesIO()
    drawing.figure.savefig(content, format=kind, metadata={"Title": drawing.title, note: drawing.note, date: None})
    return content.getvalue()


def _fix_layout(figure: Figure) -> None:
    """Compute the layout once for all formats. Otherwise `savefig` would repeat it, and draw twice to do so."""
    if isinstance(engine := figure.get_layout_engine(), ConstrainedLayoutEngine):
        for axis in (axis for ax in figure.axes for axis in (ax.xaxis, ax.yaxis) if not axis.get_label_text()):
            axis.set_label_coords(0, 0)  # Otherwise every draw measures the ticks to place this empty label.
        engine.execute(figure)
        figure.set_layout_engine(None)
        for ax in figure.axes:
            place_labels(ax)


def _pixels(figure: Figure) -> Pixels:
    _fix_layout(figure)
    agg = FigureCanvasAgg(figure)
    agg.draw()  # type: ignore[no-untyped-call]
    return np.asarray(agg.buffer_rgba())  # type: ignore[no-untyped-call]


def _title_band(drawing: Drawing) -> Pixels:
    width = drawing.figure.get_figwidth()
    band, size = Figure((width, TITLE_HEIGHT), DPI), min(12, 100 * width / len(drawing.title))
    band.text(0.05 / width, 0.13 / TITLE_HEIGHT, drawing.title, size=size, weight="bold", family=DEFAULT)
    return _pixels(band)


def _note_band(drawing: Drawing) -> Pixels:
    width = drawing.figure.get_figwidth()
    lines = textwrap.wrap(drawing.note, round(14.5 * width))
    height = math.ceil(10 * NOTE_LINE * (len(lines) + 1)) / 10
    band = Figure((width, height), DPI)
    band.text(0.05 / width, 1 - 0.08 / height, "\n".join(lines), size=8.5, color="#555555", va="top")
    return _pixels(band)
