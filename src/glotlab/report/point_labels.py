"""Place the labels of a scatter plot so that they cover neither a point nor one another."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.text import Annotation

MARK = "point label"
POINT_RADIUS, GAPS, DIRECTIONS = 4.5, (6, 13, 22, 34, 48, 66), 16  # Lengths are in points.
OVERLAP_COST = 30  # The cost of covering one square point. Each point of distance costs 1.


def label_point(ax: Axes, name: str, x: float, y: float, size: float) -> None:
    """Add a label. `place_labels` positions it later, once the size of the axes is known."""
    label = ax.annotate(name, (x, y), (0, 0), textcoords="offset points", ha="center", va="center", size=size, gid=MARK)
    label.set_in_layout(False)


def place_labels(ax: Axes) -> None:
    """Move each label in turn to its cheapest candidate position, starting with the most crowded points.

    The candidates lie in 16 directions at 6 distances. A label beyond the shortest distance gets a leader line.
    """
    labels = [text for text in ax.texts if isinstance(text, Annotation) and text.get_gid() == MARK]
    if not labels:
        return
    ax.set(xlim=ax.get_xlim(), ylim=ax.get_ylim())
    scale = 72 / ax.figure.dpi
    points = ax.transData.transform([label.xy for label in labels]) * scale
    half_sizes = np.array([label.get_window_extent().size for label in labels]) * scale / 2 + (1.5, 0.5)
    frame = ax.bbox.get_points() * scale

    angles = np.linspace(0, 2 * np.pi, DIRECTIONS, endpoint=False)
    directions = np.tile(np.column_stack([np.cos(angles), np.sin(angles)]), (len(GAPS), 1))
    gaps = np.repeat(GAPS, DIRECTIONS)
    anchors = directions * gaps[:, None]  # the offset from a point to its label's edge
    # The boxes to avoid, each as a centre and half its size: first the points, then the labels.
    centres, sizes = np.vstack([points, points]), np.vstack([np.full_like(points, POINT_RADIUS), 0 * half_sizes])
    crowding = (np.abs(points[:, None] - points) < (60, 25)).all(axis=2).sum(axis=1)
    chosen = np.zeros(len(labels), int)
    for i in np.tile(np.argsort(-crowding, kind="stable"), 2):  # In the second pass, all other labels are placed.
        own, half = len(labels) + i, half_sizes[i]
        sizes[own] = 0
        places = points[i] + anchors + half * (2 * directions).clip(-1, 1)  # [candidates, 2]
        low, high = places - half, places + half
        shared = np.minimum(high[:, None], centres + sizes) - np.maximum(low[:, None], centres - sizes)
        outside = 4 * half.prod() - (np.minimum(high, frame[1]) - np.maximum(low, frame[0])).clip(0).prod(axis=1)
        # A label with no line must be nearer to its own point than to any other.
        reach = np.hypot(*(np.abs(points - places[:, None]) - half).clip(0).transpose(2, 0, 1))
        ambiguous = (gaps == GAPS[0]) & (np.delete(reach, i, axis=1) < GAPS[0] + 1).any(axis=1)
        covered = shared.clip(0).prod(axis=2).sum(axis=1) + outside
        # A line must not run through another point or label.
        along = points[i] + anchors[:, None] * np.linspace(0.3, 1, 8)[:, None]  # [candidates, steps, 2]
        inside = (np.abs(along[:, :, None] - centres) < sizes).all(axis=3).any(axis=1)
        crossed = np.delete(inside, i, axis=1).sum(axis=1)
        cost = OVERLAP_COST * covered + gaps + 12 * ambiguous + 40 * crossed + 2 * np.abs(directions[:, 1])
        chosen[i] = np.argmin(cost)
        centres[own], sizes[own] = places[chosen[i]], half

    for label, point, centre, best in zip(labels, points, centres[len(labels) :], chosen, strict=True):
        label.set_position(tuple(centre - point))
        if gaps[best] > GAPS[0]:
            line = ax.transData.inverted().transform(np.array([point, point + anchors[best]]) / scale)
            ax.plot(*line.T, color="#222222", linewidth=0.6, zorder=1)
