"""The score table that a study runs on, ATLAS's or the user's own, and the forms in which models take it."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from glotlab.errors import InputError, require
from glotlab.transfer.tables.atlas import Orientation, atlas_table
from glotlab.transfer.tables.layout import TableLayout
from glotlab.transfer.tables.reading import ScoreTable, read_scores

ATLAS_PATH = Path("src/glotlab/resources/atlas")  # DVC depends on `path`, so ATLAS needs one too
NO_LAYOUT = TableLayout(None, None, None, None, (), False, False)


@dataclass(frozen=True)
class MatrixConfig:
    path: str
    orientation: Orientation  # applies only to ATLAS
    layout: TableLayout  # applies only to the user's own table

    def __post_init__(self) -> None:
        require(self, "path", bool(self.path.strip()), f"a score table, or {ATLAS_PATH}")
        if self.file is None and self.layout != NO_LAYOUT:
            raise InputError("layout describes your own table, but matrix.path names none")

    @property
    def file(self) -> Path | None:
        return None if Path(self.path) == ATLAS_PATH else Path(self.path)


def read_matrix(config: MatrixConfig) -> ScoreTable:
    if config.file is None:
        return atlas_table(orientation=config.orientation)
    return read_scores(config.file, config.layout)


def oriented_pairs(table: ScoreTable) -> pd.DataFrame:
    """The pairs with higher scores better, in a fixed order, so that no result depends on how the file was sorted."""
    pairs = table.pairs.sort_values(["target", "source"], ignore_index=True)
    return pairs.assign(score=-pairs["score"]) if table.lower_is_better else pairs


def study_scores(table: ScoreTable, orientation: Orientation | None) -> pd.DataFrame:
    """The columns source, target, score, measured and orientation, with higher scores better.

    Only ATLAS has an orientation. Without one the table is the user's own, whose scores all count as measured.
    """
    scores = table.pairs[["source", "target", "score"]]
    if table.lower_is_better:
        scores = scores.assign(score=0.0 - scores["score"])  # unlike negation, this leaves no -0.0
    return scores.assign(measured=table.pairs["measured"] if orientation else True, orientation=orientation or "own")


def study_languages(table: ScoreTable) -> pd.DataFrame:
    """By code: glottocode, iso639_3, script, the code of the Wikipedia edition, and its number of articles."""
    languages = [
        {
            "code": code,
            "glottocode": language.glottocode,
            "iso639_3": language.iso639_3,
            "script": language.script,
            "wikipedia": language.wikipedia,
            "wikipedia_articles": language.wikipedia_articles or 0,
        }
        for code, language in table.languages.items()
    ]
    return pd.DataFrame(languages).set_index("code")
