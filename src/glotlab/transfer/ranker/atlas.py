"""ATLAS as a score table like any user's, read as printed: rows are targets."""

from collections.abc import Collection

from glotlab.languages.names import resolve
from glotlab.languages.typology import coverage
from glotlab.languages.uriel import packaged_grambank
from glotlab.transfer.atlas import atlas_languages, atlas_scores
from glotlab.transfer.tables.reading import ScoreTable

PAPERS_COVERAGE = 0.7


def atlas_table(codes: Collection[str] | None = None) -> ScoreTable:
    """All 38 languages, or these. The pairs have one more column, `measured`: ATLAS estimated the others."""
    codes = list(atlas_languages().index if codes is None else codes)
    pairs = atlas_scores("figure")[["source", "target", "score", "measured"]]
    pairs = pairs[pairs["source"].isin(codes) & pairs["target"].isin(codes)].reset_index(drop=True)
    return ScoreTable(pairs, {code: resolve(code).language for code in codes}, (), False, [])


def estimates_note(table: ScoreTable) -> str:
    return (
        f"{(~table.pairs['measured']).sum():,} of these {len(table.pairs):,} scores are ATLAS's own estimates, not "
        "measurements. The figures mostly say how well a model agrees with ATLAS's."
    )


def atlas_24() -> ScoreTable:
    """The paper's languages: those with 70% of Grambank's features known."""
    shares = atlas_languages()["glottocode"].map(coverage(packaged_grambank().codes))
    return atlas_table(shares.index[shares >= PAPERS_COVERAGE])
