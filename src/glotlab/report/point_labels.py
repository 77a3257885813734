"""Names beside the points of a scatter plot, placed so that they cover neither a point nor one another."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.text import Annotation

MARK = "point label"
POINT_RADIUS, GAPS, DIRECTIONS = 4.5, (6, 13, 22, 34, 48, 66), 16  # Lengths are in points.
OVERLAP_COST = 30  # Of a square point that is covered, against 1 for each point of distance.


def label_point(ax: Axes, name: str, x: float, y: float, size: float) -> None:
    """The name gets its place from `place_labels`, once the axes have their size."""
    label = ax.annotate(name, (x, y), (0, 0), textcoords="offset points", ha="center", va="center", size=size, gid=MARK)
    label.set_in_layout(False)


def place_labels(ax: Axes) -> None:
    """Give each name in turn its cheapest place, the most crowded first. One far from its point gets a line."""
    labels = [text for text in ax.texts if isinstance(text, Annotation) and text.get_gid() == MARK]
    if not labels:
        return
    ax.set(xlim=ax.get_xlim(), ylim=ax.get_ylim())
    scale = 72 / ax.figure.dpi
    points = ax.transData.transform([label.xy for label in labels]) * scale
    halves = np.array([label.get_window_extent().size for label in labels]) * scale / 2 + (1.5, 0.5)
    frame = ax.bbox.get_points() * scale

    angles = np.linspace(0, 2 * np.pi, DIRECTIONS, endpoint=False)
    ways = np.tile(np.column_stack([np.cos(angles), np.sin(angles)]), (len(GAPS), 1))
    gaps = np.repeat(GAPS, DIRECTIONS)
    anchors = ways * gaps[:, None]  # where the name's edge is, seen from its point
    centres, sizes = np.vstack([points, points]), np.vstack([np.full_like(points, POINT_RADIUS), 0 * halves])
    crowding = (np.abs(points[:, None] - points) < (60, 25)).all(axis=2).sum(axis=1)
    chosen = np.zeros(len(labels), int)
    for i in np.tile(np.argsort(-crowding, kind="stable"), 2):  # The second round knows where all the others went.
        own, half = len(labels) + i, halves[i]
        sizes[own] = 0
        places = points[i] + anchors + half * (2 * ways).clip(-1, 1)  # [candidates, 2]
        low, high = places - half, places + half
        shared = np.minimum(high[:, None], centres + sizes) - np.maximum(low[:, None], centres - sizes)
        outside = 4 * half.prod() - (np.minimum(high, frame[1]) - np.maximum(low, frame[0])).clip(0).prod(axis=1)
        # A name with no line must be nearer to its own point than to any other.
        reach = np.hypot(*(np.abs(points - places[:, None]) - half).clip(0).transpose(2, 0, 1))
        misleads = (gaps == GAPS[0]) & (np.delete(reach, i, axis=1) < GAPS[0] + 1).any(axis=1)
        covered = shared.clip(0).prod(axis=2).sum(axis=1) + outside
        # A line must not run through another point or name.
        along = points[i] + anchors[:, None] * np.linspace(0.3, 1, 8)[:, None]  # [candidates, steps, 2]
        inside = (np.abs(along[:, :, None] - centres) < sizes).all(axis=3).any(axis=1)
        crossed = np.delete(inside, i, axis=1).sum(axis=1)
        chosen[i] = np.argmin(OVERLAP_COST * covered + gaps + 12 * misleads + 40 * crossed + 2 * np.abs(ways[:, 1]))
        centres[own], sizes[own] = places[chosen[i]], half

    for label, point, centre, best in zip(labels, points, centres[len(labels) :], chosen, strict=True):
        label.set_position(tuple(centre - point))
        if gaps[best] > GAPS[0]:
            line = ax.transData.inverted().transform(np.array([point, point + anchors[best]]) / scale)
            ax.plot(*line.T, color="#222222", linewidth=0.6, zorder=1)
