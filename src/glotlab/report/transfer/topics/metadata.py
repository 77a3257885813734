"""Typology against a forest on simple metadata, and against ridge regressions on metadata and distances."""

from glotlab.report.topic import Answer, Claim, Topic, Verdict, checked
from glotlab.report.transfer.run import BOOTSTRAP, Compared, TransferRun, by_lead, row_of
from glotlab.report.wording import count, extent, joined, number, words

QUESTION = "Does typology beat simple metadata?"
PAPER = (
    "The difference is {tuning/typology_minus_blank_metadata_rho} (interval "
    "{tuning/typology_minus_blank_metadata_source_low} to {tuning/typology_minus_blank_metadata_source_high}), "
    "so none is shown. Its ridges reach {lolo/characters_ridge_rho} at best."
)
UNCERTAINTY = f"The metadata are script, family, genus, region and Wikipedia size. {BOOTSTRAP}"
METADATA_RIDGES = {
    "lolo/script_ridge_rho": 0.1386,
    "lolo/family_ridge_rho": 0.17,
    "lolo/articles_ridge_rho": 0.04,
    "lolo/metadata_ridge_rho": 0.132,
}
MATCHED_CAPACITY = {
    "lolo/metadata_forest_rho": None,
    "tuning/metadata_grid_rho": None,
    "lolo/blank_metadata_forest_rho": 0.581,
    "tuning/blank_metadata_grid_rho": 0.62,
    "tuning/blank_metadata_grid_r2": 0.375,
    "tuning/blank_metadata_finalists_rho": 0.602,
    "tuning/blank_metadata_leave_2_rho": 0.621,
}
CLUSTER_BOOTSTRAP = {
    "tuning/typology_minus_blank_metadata_rho": 0.085,
    "tuning/typology_minus_blank_metadata_source_low": -0.11,
    "tuning/typology_minus_blank_metadata_source_high": 0.41,
}
DISTANCE_BASELINES = {
    "lolo/lang2vec_ridge_rho": 0.148,
    "lolo/uriel_ridge_rho": 0.095,
    "lolo/subwords_ridge_rho": 0.222,
    "lolo/characters_ridge_rho": 0.225,
    "lolo/words_ridge_rho": 0.142,
}
COMPARED = [
    Compared("metadata ridges", METADATA_RIDGES, place=40),
    Compared("matched capacity", MATCHED_CAPACITY, place=50),
    Compared("cluster bootstrap", CLUSTER_BOOTSTRAP, place=101),
    Compared("distance baselines", DISTANCE_BASELINES, place=190),
]


def answer(run: TransferRun) -> Answer:
    claims, languages = [], run.languages_in("pooled")
    accuracy, measured, on_cells = run.found["lolo"].tables["accuracy"], [], ""
    cells = accuracy.query("view == 'measured'").set_index("model")
    if 0 < cells["pairs"].max() < accuracy["pairs"].max():
        measured = list(cells["rho"][["tuned_forest", "metadata_forest"]])
        on_cells = (
            f"On the {count(cells['pairs'].max(), 'cell')} that ATLAS measured, with the forest's default settings, "
            f"typology has {number(measured[0])} and metadata {number(measured[1])}."
        )
    for subject, found in ("Both tuned on these folds", run.found["tuning"]), ("Nested tuning", run.found["nested"]):
        if found.tables:
            own = row_of(found, "intervals", "typology", view="pooled", resampled="both")
            other = row_of(found, "intervals", "metadata", view="pooled", resampled="both")
            lead = row_of(found, "intervals", "typology", "metadata", view="pooled", resampled="both")
            rival = f"a forest on five items of metadata ({number(other['rho'])})"
            verdict, comparison = by_lead(lead["rho"], lead["low"], lead["high"], rival, languages, own["low"])
            finding = f"Typology has a pooled ρ of {number(own['rho'])}. {comparison}"
            if measured and verdict == Verdict.YES and not measured[0] > measured[1]:
                verdict = checked(verdict, Verdict.OPEN)
            claims.append(Claim(subject, verdict, joined(finding, on_cells)))
    ridges = accuracy.query("view == 'pooled' and model.str.endswith('_ridge')")
    if len(ridges := ridges.dropna(subset="rho").sort_values("rho", kind="stable")) > 1:
        finding = (
            f"The {len(ridges)} ridge regressions on distances or metadata have a "
            f"pooled ρ of {extent(ridges['rho'])}; the {words(ridges['model'].iloc[-1])} is highest."
        )
        claims.append(Claim("Linear baselines", Verdict.UNTESTED, finding))
    return Answer(claims, UNCERTAINTY, see=["models"])


TOPICS = [Topic("metadata", QUESTION, PAPER, answer, place=50)]
