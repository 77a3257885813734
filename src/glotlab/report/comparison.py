"""This run's findings beside those that the word-order paper reports at full scale."""

import math
from collections.abc import Mapping

import pandas as pd

from glotlab.findings import Findings
from glotlab.order.experiments.sweep import SEPARATION
from glotlab.report.papers import ORDER
from glotlab.report.wording import extent, number, p_is, span

SIDED = ["Median asymmetry", "Free against fixed order, on ΔS at θ = 0", "Extra cost of shuffling subwords"]


def comparison(
    learners: Mapping[str, Findings], scales: Mapping[str, str], subword: Findings, sweep: Findings, alternative: str
) -> pd.DataFrame:
    """A column for the paper and for each learner. A cell is empty where this run did not ask."""
    columns = {learner: {"Scale": scales[learner]} | _curves(found) for learner, found in learners.items()}
    if "families" in subword.tables:
        cost = _with_p(subword.metrics["subword_extra_mean"], subword.metrics["subword_p"])
        if len(families := subword.tables["families"].query("family != 'unlabelled'")) > 2:
            cost += f"; most in {' and '.join(families.nlargest(2, 'extra_mean')['family'])}"
        columns[subword.tables["curves"]["learner"].iloc[0]]["Extra cost of shuffling subwords"] = cost
    if "tests" in sweep.tables and SEPARATION not in sweep.skipped:
        size, table = sweep.metrics["original_separates_from"], sweep.tables["languages"]
        word, size = ("not shown at", table["vocab_asked"].max()) if math.isnan(size) else ("from", size)
        answer = f"{word} {span(list(table[table['vocab_asked'] == size]['vocab_size']))} entries"
        columns[table["learner"].iloc[0]]["S(original) separates free from fixed order"] = answer
    if alternative != "two-sided":
        for cells in columns.values():
            cells.update({name: f"{cells[name]}; one-sided" for name in SIDED if "p = " in cells.get(name, "")})
    return pd.DataFrame({"paper": ORDER, **columns}).reindex(list(ORDER)).reset_index(names="finding")


def _curves(found: Findings) -> dict[str, str]:
    metrics, cells = found.metrics, {}
    if found.tables["curves"]["theta"].nunique() > 2:
        cells["θ at which ΔS peaks"] = extent(found.tables["languages"]["peak_theta"], None)
    if not math.isnan(metrics["delta_irregular_mean"]):
        cells["Mean ΔS at θ = 0"] = number(metrics["delta_irregular_mean"], 3)
    if not math.isnan(metrics["asymmetry_median"]):
        cells["Median asymmetry"] = _with_p(metrics["asymmetry_median"], metrics["asymmetry_p"])
    if not math.isnan(metrics["free_fixed_p"]):
        cells["Free against fixed order, on ΔS at θ = 0"] = p_is(metrics["free_fixed_p"])
    if "pls_thetas" in found.tables:
        per_theta = [
            f"{number(r2.mean())} ({extent(r2)})" for _, r2 in found.tables["pls_thetas"].groupby("components")["r2"]
        ]
        cells |= {
            "PLS R²": number(metrics["pls_r2"]),
            "PLS R² of a held-out language": extent(found.tables["pls_languages"]["loo_r2"]),
            "PLS mean R² per θ, first component": per_theta[0],
            "PLS mean R² per θ, all components": per_theta[-1],
            "PLS Q² against the mean curve": _with_p(metrics["pls_q2"], metrics["pls_q2_p"]),
        }
    return cells


def _with_p(value: float, p: float) -> str:
    return number(value, 3) + ("" if math.isnan(p) else f" ({p_is(p)})")
