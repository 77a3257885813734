"""The scores that the study runs on, ATLAS's or the user's own, with the languages that they concern."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from glotlab.errors import InputError, require
from glotlab.transfer.atlas import Orientation, atlas_languages, atlas_scores
from glotlab.transfer.tables.reading import ScoreTable, TableLayout, read_scores

ATLAS_PATH = Path("src/glotlab/resources/atlas")  # DVC depends on `path`, so ATLAS needs one too
NO_LAYOUT = TableLayout(None, None, None, None, (), False)


@dataclass(frozen=True)
class MatrixConfig:
    path: str
    orientation: Orientation  # ATLAS's alone
    layout: TableLayout  # the user's table's alone

    def __post_init__(self) -> None:
        require(self, "path", bool(self.path.strip()), f"a score table, or {ATLAS_PATH}")
        if self.file is None and self.layout != NO_LAYOUT:
            raise InputError("layout describes your own table, but matrix.path names none")

    @property
    def file(self) -> Path | None:
        return None if Path(self.path) == ATLAS_PATH else Path(self.path)


@dataclass(frozen=True)
class Matrix:
    scores: pd.DataFrame  # source, target, score, measured, orientation; a higher score is always better
    languages: pd.DataFrame  # by code: glottocode, iso639_3, script, wikipedia and wikipedia_articles
    notes: list[str]


def read_matrix(config: MatrixConfig) -> Matrix:
    if config.file is None:
        return Matrix(atlas_scores(config.orientation), atlas_languages().drop(columns="measured"), [])
    return own_matrix(read_scores(config.file, config.layout))


def own_matrix(table: ScoreTable) -> Matrix:
    scores, notes = table.pairs[["source", "target", "score"]].assign(measured=True, orientation="own"), table.notes
    if table.lower_is_better:
        scores = scores.assign(score=0.0 - scores["score"])
        notes = [*notes, "Lower is better, so the study's tables and figures have minus the scores."]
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
    return Matrix(scores, pd.DataFrame(languages).set_index("code"), notes)
