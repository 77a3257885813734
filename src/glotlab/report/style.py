"""The look that all figures share, and how one becomes a file."""

import io
import math
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

import matplotlib as mpl
from fontTools import subset  # type: ignore[import-untyped]
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.transforms import Bbox

from glotlab.report.png import small_png

# From Okabe and Ito's palette, which readers with colour blindness can tell apart. Languages have theirs in `looks`.
BLUE, ORANGE, GREEN, PINK = "#0072B2", "#D55E00", "#009E73", "#CC79A7"
INK, GREY, FAINT = "#222222", "#777777", "#e6e6e6"
WIDTH, DPI = 10.0, 150  # inches, which the page shows at two thirds of the pixels
PANELS_ACROSS = 5
TITLE_HEIGHT, NOTE_LINE = 0.4, 0.16  # inches
TIMELESS = {"pdf": "CreationDate", "svg": "Date"}

mpl.rcdefaults()  # a user's matplotlibrc would change the committed files
mpl.rcParams.update(
    {
        "font.size": 9,
        "axes.titlesize": 9.5,
        "axes.titlelocation": "left",
        "axes.titley": 1.0,  # otherwise every draw measures the ticks to place the title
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
        "pdf.fonttype": 42,  # publishers refuse Type 3
        "svg.hashsalt": "glotlab",
        "text.parse_math": False,  # users' text stays text
    }
)
mpl.rc("xtick", labelsize=8, color=GREY, labelcolor=INK)
mpl.rc("ytick", labelsize=8, color=GREY, labelcolor=INK)
# A PDF places each glyph itself, yet half its time goes to subsetting these tables. matplotlib has no option for it.
getattr(subset.Options, "_drop_tables_default", []).extend(["GDEF", "GPOS", "GSUB", "MATH", "kern"])


@dataclass(frozen=True)
class Drawing:
    figure: Figure
    title: str
    note: str  # what a reader needs in order not to misread it


def canvas(height: float, width: float = WIDTH) -> Figure:
    return Figure(figsize=(width, round(height, 1)), dpi=DPI, layout="constrained")


def row(figure: Figure, count: int, *, shared: bool = False, widths: Sequence[float] | None = None) -> list[Axes]:
    return list(figure.subplots(1, count, sharey=shared, width_ratios=widths, squeeze=False).flat)


def panels(titles: Sequence[str], measure: str) -> tuple[Figure, list[Axes]]:
    """A small panel for each title, in rows, all on one scale."""
    across = min(PANELS_ACROSS, len(titles))
    down = math.ceil(len(titles) / across)
    figure = canvas(1.9 * down + 0.7, min(WIDTH, 4 + 2 * across))
    axes = list(figure.subplots(down, across, sharey=True, squeeze=False).flat)
    for unused in axes[len(titles) :]:
        unused.remove()
    for ax, title in zip(axes, titles, strict=False):
        ax.set_title(textwrap.fill(title, round(10 * figure.get_figwidth() / across) + 2))
        ax.locator_params(axis="y", nbins=5)
    figure.supylabel(f"{measure} (nats per token)")
    return figure, axes[: len(titles)]


def legend(figure: Figure, handles: Sequence[Artist]) -> None:
    labels = [str(handle.get_label()) for handle in handles]
    widths = [0.5 + 0.07 * len(label) for label in labels]  # inches, roughly
    columns = len(labels) if sum(widths) < figure.get_figwidth() else max(1, int(figure.get_figwidth() / max(widths)))
    columns = math.ceil(len(labels) / math.ceil(len(labels) / columns))  # rows of equal length
    figure.legend(handles, labels, loc="outside lower center", ncols=columns)


def legend_below(ax: Axes, columns: int, drop: float = 0.07) -> None:
    ax.legend(loc="upper center", bbox_to_anchor=(0.5, -drop), ncols=columns, fontsize=8)


def render(drawing: Drawing, kind: str = "png") -> bytes:
    """A PNG has the title and the note in it. A PDF or SVG is for a paper with its own caption, and has neither."""
    figure, content = drawing.figure, io.BytesIO()
    if engine := figure.get_layout_engine():  # once for all formats, where savefig would repeat it and draw twice
        engine.execute(figure)
        figure.set_layout_engine(None)
        for key in figure.legends:  # or it would follow the edge of the PNG, down to the note
            key.set_bbox_to_anchor((0, 0, 1, 1), figure.transFigure)
    if kind != "png":
        figure.savefig(content, format=kind, metadata={"Title": drawing.title, TIMELESS[kind]: None})
        return content.getvalue()

    width, height = figure.get_size_inches()
    lines = textwrap.wrap(drawing.note, round(14.5 * width))
    below = math.ceil(10 * NOTE_LINE * (len(lines) + 1)) / 10
    size = min(12, 100 * width / len(drawing.title))
    title = figure.text(0.05 / width, 1 + 0.13 / height, drawing.title, size=size, weight="bold")
    note = figure.text(0.05 / width, -0.08 / height, "\n".join(lines), size=8.5, color="#555555", va="top")
    figure.savefig(content, format="rgba", bbox_inches=Bbox([[0, -below], [width, height + TITLE_HEIGHT]]))
    title.remove()
    note.remove()
    body = f"{round(TITLE_HEIGHT * DPI)} {round((TITLE_HEIGHT + height) * DPI) - 1}"
    texts = {"Title": drawing.title, "Description": drawing.note, "Body": body}
    return small_png(content.getvalue(), round(width * DPI), texts)
