"""The style and the layouts that all figures share, and saving a figure as a file."""

import io
import math
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.text import Text
from matplotlib.transforms import Bbox
from numpy.typing import ArrayLike
from PIL import Image

from glotlab.report.display_names import DEFAULT_FONT
from glotlab.report.point_labels import place_labels

# From Okabe and Ito's palette, which is safe for readers with colour blindness. `order.plots` colours languages.
BLUE, ORANGE, GREEN, PINK = "#0072B2", "#D55E00", "#009E73", "#CC79A7"
INK, GREY, FAINT = "#222222", "#777777", "#e6e6e6"
SERIES = [(BLUE, "o"), (ORANGE, "s"), (INK, "^"), (GREEN, "D"), (PINK, "v")]
BASELINE_LINE: dict[str, Any] = {"color": GREY, "linestyle": "--", "linewidth": 1, "label": "no features"}
WIDTH, DPI = 10.0, 150  # The width is in inches. The page scales an image to two thirds of its pixels.
PANELS_ACROSS, MANY_PANELS = 5, 20  # With more than MANY_PANELS, a row holds one more.
TITLE_HEIGHT, NOTE_LINE = 0.4, 0.16  # inches


def use_style() -> None:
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
            "ps.fonttype": 42,  # The PDF backend reads this too, and would otherwise embed Greek as a second font.
            "svg.hashsalt": "glotlab",
            "text.parse_math": False,  # A dollar sign in a user's name for a language is not TeX.
        }
    )
    mpl.rc("xtick", labelsize=8, color=GREY, labelcolor=INK)
    mpl.rc("ytick", labelsize=8, color=GREY, labelcolor=INK)


use_style()


@dataclass(frozen=True)
class Drawing:
    """A figure with its caption."""

    figure: Figure
    title: str
    note: str  # the caveats that a reader needs


def canvas(height: float, width: float = WIDTH) -> Figure:
    return Figure(figsize=(width, round(height, 1)), dpi=DPI, layout="constrained")


def row(figure: Figure, count: int, *, shared: bool = False, widths: Sequence[float] | None = None) -> list[Axes]:
    """One row of axes. With `shared`, they have one y axis."""
    return list(figure.subplots(1, count, sharey=shared, width_ratios=widths, squeeze=False).flat)


def panels(titles: Sequence[str], measure: str) -> tuple[Figure, list[Axes]]:
    """A small panel for each title, in rows, all with the same y axis."""
    across = min(PANELS_ACROSS + (len(titles) > MANY_PANELS), len(titles))
    down = math.ceil(len(titles) / across)
    figure = canvas(1.9 * down + 0.7, min(WIDTH, 4 + 2 * across))
    axes = list(figure.subplots(down, across, sharey=True, squeeze=False).flat)
    letters = round(11 * figure.get_figwidth() / across) + 2
    for unused in axes[len(titles) :]:
        unused.remove()
    for ax in axes[: len(titles) - across]:  # Only the bottom panel of a column labels its x axis.
        ax.xaxis.label.set_visible(False)
        ax.xaxis.set_label_coords(0, 0)  # Otherwise every draw measures the ticks to place it.
    for ax, title in zip(axes, titles, strict=False):
        ax.set_title("\n".join(textwrap.fill(line, letters) for line in title.splitlines()))
        ax.locator_params(axis="y", nbins=5)
    figure.supylabel(f"{measure} (nats per token)")
    return figure, axes[: len(titles)]


def legend(figure: Figure, handles: Sequence[Artist]) -> None:
    """One legend below the whole figure, which grows if the legend needs several rows."""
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
    """Draw a row for each name, with a dot for each series. Squares are hollow, so that they hide no equal value."""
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
    """Save the figure as png, pdf or svg. The same drawing always gives the same bytes.

    A PNG stands alone, so it shows the title and the note. A PDF or an SVG is for a paper, which gives it a caption,
    and has them only as metadata.
    """
    figure, title, note = drawing.figure, drawing.title, drawing.note
    _fix_layout(figure)
    formats: dict[str, dict[str, Any]] = {
        "png": {"metadata": {"Title": title, "Description": note, "Software": None}},
        "pdf": {"metadata": {"Title": title, "Subject": note, "CreationDate": None}},
        "svg": {"metadata": {"Title": title, "Description": note, "Date": None}},
    }
    caption, area = _add_caption(drawing) if kind == "png" else ([], None)
    content = io.BytesIO()
    figure.savefig(content, format=kind, bbox_inches=area, **formats[kind])
    for text in caption:
        text.remove()
    return content.getvalue()


def page_image(drawing: Drawing, png: bytes) -> bytes:
    """The drawing's PNG without its title and note, as a lossless WebP, which is under half the size."""
    (width, height), top = drawing.figure.canvas.get_width_height(), round(TITLE_HEIGHT * DPI)
    image, content = Image.open(io.BytesIO(png)).crop((0, top, width, top + height)), io.BytesIO()
    image.save(content, "webp", lossless=True, method=1, quality=25)  # The default effort saves only a tenth more.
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


def _add_caption(drawing: Drawing) -> tuple[list[Text], Bbox]:
    """Write the title above the figure's edge and the note below it. Return them, and the area to save in inches."""
    figure = drawing.figure
    for key in figure.legends:  # Otherwise a legend would move to the bottom of the larger area, onto the note.
        key.set_bbox_to_anchor((0, 0, 1, 1), figure.transFigure)
    width, height = figure.get_size_inches()
    left, title_size = 0.05 / width, min(12, 100 * width / len(drawing.title))
    title = figure.text(left, 1 + 0.13 / height, drawing.title, size=title_size, weight="bold", family=DEFAULT_FONT)
    lines = textwrap.wrap(drawing.note, round(14.5 * width))
    note = figure.text(left, -0.08 / height, "\n".join(lines), size=8.5, color="#555555", va="top")
    note_height = math.ceil(10 * NOTE_LINE * (len(lines) + 1)) / 10  # A tenth of an inch is a whole number of pixels.
    return [title, note], Bbox.from_extents(0, -note_height, width, height + TITLE_HEIGHT)
