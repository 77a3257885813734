"""Compare all the models, with fixed settings, leaving one language out at a time.

This defines no `EXPERIMENT`, because the stage `lolo` runs it.
"""

from concurrent.futures import Executor

import pandas as pd
from sklearn.linear_model import Ridge

from glotlab.findings import Findings, NotEnoughData
from glotlab.transfer.config import LoloConfig
from glotlab.transfer.estimators import NoFeatures, standardised_ridge
from glotlab.transfer.evaluation import Evaluation, predict_held_out
from glotlab.transfer.features import (
    can_leave_one_out,
    language_numbers,
    metadata_designs,
    pair_measures,
    pairs_among,
    similarity,
)
from glotlab.transfer.measures import BASELINE, add_comparison, target_quality
from glotlab.transfer.transfer_study import TransferStudy

# The paper chose these forests' settings by their score on ATLAS's LOLO folds.
TUNED = ["tuned_forest", "grambank_forest", "wals_forest"]
DISTANCES = ["lang2vec", "uriel", "subwords", "characters", "words"]


def tiers(study: TransferStudy) -> dict[str, Evaluation]:
    """The baseline with no features, and the paper's four tiers of models."""
    features, languages, pairs = study.features, study.languages, study.pairs
    return {
        BASELINE: Evaluation(pairs, language_numbers(languages, pairs), NoFeatures()),
        "similarity_ridge": Evaluation(pairs, similarity(features, pairs), Ridge(alpha=1.0)),
        "pair_ridge": Evaluation(pairs, pair_measures(features, languages, pairs), Ridge(alpha=1.0)),
        "untuned_forest": study.forest(features, max_features=1.0),
        "tuned_forest": study.forest(features),
    }


def single_databases(study: TransferStudy, config: LoloConfig) -> dict[str, Evaluation]:
    """The forest on Grambank alone, and on WALS alone."""
    study.need_wals()
    return {
        "grambank_forest": study.forest(study.feature_sets["grambank"]),
        "wals_forest": study.forest(study.feature_sets["wals"], max_features=config.wals_max_features),
    }


def metadata_models(study: TransferStudy) -> dict[str, Evaluation]:
    """Ridge regressions on metadata, and the tuned forest on five metadata features in place of typology.

    The five are script, family, genus, region and Wikipedia size. `blank_metadata_forest` codes an unknown family or
    genus as all zeros, as the paper's code does.
    """
    designs = metadata_designs(study.languages, study.pairs)
    return {
        **{f"{name}_ridge": Evaluation(study.pairs, design, standardised_ridge()) for name, design in designs.items()},
        **{f"{name}_forest": study.forest(table) for name, table in study.feature_sets.items() if "metadata" in name},
    }


def distance_ridge(study: TransferStudy, distances: pd.DataFrame) -> Evaluation:
    """A ridge regression on `distances` (source, target, measure, value), among the languages that it has.

    `lang2vec` is one cosine of URIEL's imputed vectors, and `uriel` is its six distances. `subwords`, `characters` and
    `words` are the Jaccard overlap of two vocabularies.
    """
    known = study.languages.index[study.languages.index.isin(distances["source"])]
    if not can_leave_one_out(pairs := pairs_among(study.pairs, known)):
        raise NotEnoughData(f"{len(known)} languages have the text or vectors that it needs, which is too few")
    measures = distances.pivot(index=["source", "target"], columns="measure", values="value")
    design = measures.reindex(pd.MultiIndex.from_frame(pairs[["source", "target"]])).to_numpy(float)
    return Evaluation(pairs, design, standardised_ridge())


def lolo(study: TransferStudy, distances: pd.DataFrame, config: LoloConfig, executor: Executor) -> Findings:
    found, evaluations = Findings({}), tiers(study)
    with found.part("single_databases", "each database alone"):
        evaluations |= single_databases(study, config)
    evaluations |= metadata_models(study)
    for baseline in DISTANCES:
        with found.part(f"{baseline}_ridge"):
            evaluations[f"{baseline}_ridge"] = distance_ridge(study, distances[distances["baseline"] == baseline])

    predictions = predict_held_out(evaluations, executor)
    contrasts = [("tuned_forest", f"{name}_forest") for name in study.feature_sets if "metadata" in name]
    add_comparison(found, predictions, contrasts, config.resamples, study.config.seed)
    for name in "accuracy", "intervals", "ranking":
        found.tables[name]["tuned_on_these_folds"] = found.tables[name]["model"].isin(TUNED) & study.is_atlas
    found.metrics.update(target_quality(study.pairs.assign(predicted=0.0)).mean().add_prefix("random_"))
    return found
