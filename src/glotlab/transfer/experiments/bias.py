"""Which source is best once the effects of script, lineage, distance and Wikipedia size are regressed out.

The paper calls that ridge regression the bias layer. The result is a diagnostic and not a recommendation: a source
that beats a low expectation may still be a poor one.
"""

from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import replace

import numpy as np
import pandas as pd

from glotlab.arrays import Floats
from glotlab.findings import Findings, NotEnoughData
from glotlab.seeds import stream
from glotlab.transfer.config import BiasConfig
from glotlab.transfer.estimators import standardised_ridge
from glotlab.transfer.evaluation import Evaluation, predict_held_out
from glotlab.transfer.features import ends, log_articles, pair_measures, similarity
from glotlab.transfer.measures import p_value, rho_and_r2
from glotlab.transfer.protocols import NothingHidden
from glotlab.transfer.transfer_study import TransferExperiment, TransferStudy


def bias(study: TransferStudy, config: BiasConfig, executor: Executor) -> Findings:
    """Fit the forest to the bias layer's residuals, rank the sources by it, and compare with shuffled scores."""
    pairs, scores, seed = study.pairs, study.pairs["score"].to_numpy(), study.config.seed
    measures = pair_measures(study.features, study.languages, pairs)
    layer = np.hstack([measures[:, 1:], log_articles(study.languages, pairs)])
    forest = replace(study.forest(study.features), protocol=NothingHidden())

    def explained(scores: Floats) -> Floats:
        return np.asarray(standardised_ridge().fit(layer, scores).predict(layer))

    held_out = predict_held_out({0: Evaluation(pairs, layer, standardised_ridge())}, executor)[0].query("pooled")
    out_of_fold = pairs.merge(held_out, "left", ["source", "target"])["predicted"].to_numpy()
    shuffles = [stream("bias null", seed, draw).permutation(scores) for draw in range(config.shuffled_scores)]
    residuals = [scores - explained(scores), scores - out_of_fold, *(y - explained(y) for y in shuffles)]
    tasks = [replace(forest, pairs=pairs.assign(score=residual)).submit(executor) for residual in residuals]
    means = pd.DataFrame([pd.Series(task.result()).groupby(pairs["source"]).mean() for task in tasks])
    # Each row has every source's mean fitted residual: of the real scores, of those out of fold, then of each shuffle.
    real, crossed, null = means.iloc[0], means.iloc[1], means.iloc[2:]

    raw = pairs.groupby("source")["score"].mean()
    sources = pd.DataFrame({"raw": raw, "residual": real, "residual_out_of_fold": crossed})
    sources["first_under_null"] = null.idxmax(axis=1).value_counts().reindex(sources.index, fill_value=0)
    leads = {"margin": means.max(axis=1) - means.median(axis=1)}
    if "en" in means:
        leads["english_gap"] = means.max(axis=1) - means["en"]
    metrics = {
        "layer_r2": rho_and_r2(scores, explained(scores))[1],
        "layer_out_of_fold_r2": rho_and_r2(scores, out_of_fold)[1],
        "best_raw_mean": raw.max(),
        "best_residual_mean": real.max(),
        "out_of_fold_spearman": real.corr(crossed, "spearman"),
        "null_winners": (sources["first_under_null"] > 0).sum(),
    }
    for name, lead in leads.items():
        observed, chance = lead.iloc[0], lead.iloc[2:].to_numpy()
        metrics |= {name: observed, f"{name}_null": chance.mean(), f"{name}_p": p_value(observed, chance)}

    typology, genealogy, kilometres, other_script = measures.T
    closeness = {"typology": typology, "genealogy": -genealogy, "geography": -kilometres, "script": -other_script}
    if "grambank" in study.feature_sets:  # the paper's similarity here is Grambank's alone
        closeness["grambank"] = similarity(study.feature_sets["grambank"], pairs)[:, 0]
    draws = pd.DataFrame({"first": means.idxmax(axis=1), **leads}).iloc[2:]
    found = Findings(
        metrics, {"sources": sources.sort_values("residual", ascending=False).reset_index(), "null": draws}
    )
    with found.part("mantel", "Mantel tests"):
        table = mantel_tests(pairs, study.languages.index, closeness, config.mantel_permutations, seed)
        found.tables["mantel"] = table
        found.metrics.update(table.set_index("measure")["r"].add_prefix("mantel_"))
    return found


def mantel_tests(
    pairs: pd.DataFrame, languages: pd.Index, measures: Mapping[str, Floats], permutations: int, seed: int
) -> pd.DataFrame:
    """Test whether closer languages help each other more, whatever the direction.

    Each measure of closeness gets Pearson's r with the mean of the two directions' scores, and a one-sided p-value
    from relabelling the languages.
    """
    if len(pairs) < len(languages) * (len(languages) - 1):
        raise NotEnoughData("they need a score for every pair, in both directions")
    source, target = ends(pairs, languages)
    matrix = np.zeros((len(languages), len(languages)))
    matrix[source, target] = pairs["score"]
    matrix = (matrix + matrix.T) / (np.abs(matrix).max() or 1)
    once = source < target
    source, target = source[once], target[once]
    orders = stream("mantel", seed).permuted(np.tile(np.arange(len(languages)), (permutations, 1)), axis=1)
    observed, relabelled = matrix[source, target], matrix[orders[:, source], orders[:, target]]

    rows = []
    for name, measure in measures.items():
        closeness = measure[once]
        r = rho_and_r2(observed, closeness)[0]
        # Relabelling keeps means and variances, so the product ranks the draws as r does. Rounding keeps ties tied.
        p = p_value(float((observed @ closeness).round(7)), (relabelled @ closeness).round(7))
        rows.append({"measure": name, "r": r, "p": np.nan if np.isnan(r) else p})
    return pd.DataFrame(rows)


EXPERIMENT = TransferExperiment("Bias layer", lambda study, config, executor: bias(study, config.bias, executor))
