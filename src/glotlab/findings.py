"""The results of a part of a study: its metrics, its tables, and what it had to skip."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

import pandas as pd


class NotEnoughData(Exception):
    """The run has too little data for one analysis. The message says why, and the other analyses go on."""


class Skip(NamedTuple):
    label: str  # what was skipped, in words for the reader
    reason: str


@dataclass(frozen=True)
class Findings:
    """An experiment's results. Code refers to a skip by its id, so that its label is free to be reworded."""

    metrics: dict[str, float]  # A metric that could not be computed is NaN.
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    skips: dict[str, Skip] = field(default_factory=dict)  # by id

    @classmethod
    def of(cls, *metrics: str) -> "Findings":
        """Empty findings, in which these metrics are NaN until they are computed."""
        return cls(dict.fromkeys(metrics, float("nan")))

    @property
    def skipped(self) -> dict[str, str]:
        """Each skip's reason by its label, as `skipped.json` lists them."""
        return dict(self.skips.values())

    def skip(self, part: str, label: str, reason: str) -> None:
        self.skips[part] = Skip(label, reason)

    @contextmanager
    def part(self, part: str, label: str | None = None) -> Iterator[None]:
        """Run a part of the analysis, and record it as skipped if it raises `NotEnoughData`."""
        try:
            yield
        except NotEnoughData as reason:
            self.skip(part, label or part, str(reason))
