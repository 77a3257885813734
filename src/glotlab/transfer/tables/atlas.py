"""ATLAS's Bilingual Transfer Scores, as digitized from its Figure C.2."""

from collections.abc import Collection
from importlib.resources import files
from typing import Literal

import pandas as pd

from glotlab.languages.names import resolve
from glotlab.languages.typology import coverage
from glotlab.languages.uriel import packaged_grambank
from glotlab.transfer.config import PAPERS_COVERAGE
from glotlab.transfer.tables.reading import ScoreTable

ATLAS = files("glotlab") / "resources" / "atlas"
Orientation = Literal["figure", "paper"]  # rows are targets, as printed, or sources, as Harmsen et al. read them


def atlas_languages() -> pd.DataFrame:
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
        (source, target, score + 0.0, source in trained and target in trained)  # the sum turns -0.0 into 0.0
        for source, scores in by_source.iterrows()
        for target, score in scores.items()
        if source != target and source in codes and target in codes
    ]
    pairs = pd.DataFrame(rows, columns=["source", "target", "score", "measured"])
    return ScoreTable(pairs, {code: resolve(code).language for code in codes}, (), False, [])


def atlas_24(orientation: Orientation = "figure") -> ScoreTable:
    """The scores among the paper's languages, which have at least 70% of Grambank's features known."""
    shares = atlas_languages()["glottocode"].map(coverage(packaged_grambank().codes))
    return atlas_table(shares.index[shares >= PAPERS_COVERAGE], orientation)


def estimates_note(table: ScoreTable) -> str:
    return (
        f"{(~table.pairs['measured']).sum():,} of these {len(table.pairs):,} scores are ATLAS's own estimates, not "
        "measurements. The figures mostly say how well a model agrees with ATLAS's."
    )
