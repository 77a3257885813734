"""The score matrix that a study runs on: ATLAS's or the user's own.

ATLAS's Bilingual Transfer Scores are digitized from its Figure C.2.
"""

from collections.abc import Collection
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Literal

import pandas as pd

from glotlab.errors import InputError
from glotlab.languages.names import resolve
from glotlab.languages.typology import coverage, packaged_grambank
from glotlab.scores.layout import TableLayout
from glotlab.scores.score_table import ScoreTable, read_scores
from glotlab.settings import require

ATLAS = files("glotlab") / "resources" / "atlas"
ATLAS_PATH = Path("src/glotlab/resources/atlas")  # `matrix.path` for ATLAS, since the stage must depend on some path
NO_LAYOUT = TableLayout(None, None, None, None, (), False, False, None)
PAPERS_COVERAGE = 0.7  # Harmsen et al. keep the languages that have this share of Grambank's features known
# The rows of ATLAS's matrix are targets as its figure prints them, and sources as Harmsen et al. read them.
# ATLAS's own statements fit the printed labels. It says that English interferes with Chinese, and row zh, column en is
# −1.0, while the mirror cell is −0.1. It also counts French among the five best sources for 53% of targets, and the
# other reading allows at most 41%.
Orientation = Literal["figure", "paper"]


def atlas_languages() -> pd.DataFrame:
    """ATLAS's 38 languages, indexed by code."""
    with (ATLAS / "languages.csv").open("rb") as file:
        return pd.read_csv(file, index_col="code", keep_default_na=False)


def atlas_table(codes: Collection[str] | None = None, orientation: Orientation = "figure") -> ScoreTable:
    """The scores among all 38 languages, or among these.

    The pairs have one more column, `measured`: ATLAS trained the pairs among nine languages, and estimated the others.
    """
    languages = atlas_languages()
    codes = list(languages.index if codes is None else codes)
    trained = set(languages.query("measured == 1").index)
    with (ATLAS / "figure_c2.csv").open("rb") as file:
        printed = pd.read_csv(file, index_col=0, keep_default_na=False, na_values=[""])
    by_source = printed.T if orientation == "figure" else printed
    rows = [
        (source, target, score + 0.0, source in trained and target in trained)  # Adding 0.0 turns -0.0 into 0.0.
        for source, scores in by_source.iterrows()
        for target, score in scores.items()
        if source != target and source in codes and target in codes
    ]
    pairs = pd.DataFrame(rows, columns=["source", "target", "score", "measured"])
    return ScoreTable(pairs, {code: resolve(code).language for code in codes}, (), False, [])


def atlas_24(orientation: Orientation = "figure") -> ScoreTable:
    """The scores among the 24 languages of Harmsen et al., which have at least 70% of Grambank's features known."""
    shares = atlas_languages()["glottocode"].map(coverage(packaged_grambank().codes))
    return atlas_table(shares.index[shares >= PAPERS_COVERAGE], orientation)


def estimates_note(table: ScoreTable) -> str:
    return (
        f"{(~table.pairs['measured']).sum():,} of these {len(table.pairs):,} scores are ATLAS's own estimates, not "
        "measurements. The figures mostly say how well a model agrees with ATLAS's."
    )


@dataclass(frozen=True)
class MatrixConfig:
    """The section `matrix` of params.yaml."""

    path: str
    orientation: Orientation  # applies only to ATLAS
    layout: TableLayout  # applies only to the user's own table

    def __post_init__(self) -> None:
        require(self, "path", bool(self.path.strip()), f"a score table, or {ATLAS_PATH}")
        if self.file is None and self.layout != NO_LAYOUT:
            raise InputError("layout describes your own table, but matrix.path names none")

    @property
    def file(self) -> Path | None:
        """The user's own table, or None for ATLAS."""
        return None if Path(self.path) == ATLAS_PATH else Path(self.path)


def read_matrix(config: MatrixConfig) -> ScoreTable:
    if config.file is None:
        return atlas_table(orientation=config.orientation)
    return read_scores(config.file, config.layout)


def study_scores(table: ScoreTable, orientation: Orientation | None) -> pd.DataFrame:
    """The columns source, target, score, measured and orientation, with higher scores better.

    Only ATLAS has an orientation. Without one the table is the user's own, whose scores all count as measured.
    """
    scores = table.pairs[["source", "target", "score"]]
    if table.lower_is_better:
        scores = scores.assign(score=0.0 - scores["score"])  # unlike negation, this leaves no -0.0
    return scores.assign(measured=table.pairs["measured"] if orientation else True, orientation=orientation or "own")


def study_languages(table: ScoreTable) -> pd.DataFrame:
    """The table's languages, indexed by code, with their other codes, their scripts and their Wikipedias."""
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
