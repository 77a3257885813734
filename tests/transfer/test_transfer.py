"""The matrix, the designs and the scores of the transfer study, against closed forms and the paper."""

import itertools
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import pearsonr, spearmanr
from sklearn.linear_model import Ridge
from sklearn.metrics import ndcg_score, r2_score
from sklearn.model_selection import cross_validate

from glotlab.languages.typology import read_cldf
from glotlab.scores.matrix import atlas_table
from glotlab.transfer.estimators import NoFeatures
from glotlab.transfer.evaluation import predict_held_out
from glotlab.transfer.experiments.bias import bias, mantel_tests
from glotlab.transfer.experiments.lolo import metadata_models, single_databases, tiers
from glotlab.transfer.experiments.selection import permutation_importance
from glotlab.transfer.features import feature_of_column, pair_measures, typology_design
from glotlab.transfer.measures import (
    accuracy,
    accuracy_table,
    moments,
    ndcg,
    p_value,
    quality,
    quality_intervals,
    rho_and_r2,
    rho_intervals,
    weighted_fit,
)
from glotlab.transfer.protocols import LeaveGroupsOut, LeaveOneLanguageOut
from support import INLINE, ROOT, SAMPLE, packaged_study, study_of

pytestmark = pytest.mark.usefixtures("one_thread")

# The predictions of the three forests below under `engine: sklearn`, fold after fold. They take minutes to compute:
# np.savez_compressed(SKLEARN_FORESTS, **{name: forest.submit(INLINE).result() for name, forest in forests.items()})
SKLEARN_FORESTS = ROOT / "tests/reference/sklearn-forests.npz"


@pytest.fixture(scope="module")
def paper(reference_data):
    return study_of({name: read_cldf(reference_data / name, name) for name in ("grambank", "wals")}, "paper")


def pooled(predictions):
    return accuracy_table(predictions, ["model"], ["pooled"]).set_index("model")


def test_the_matrix_has_a_direction_and_says_what_was_measured():
    figure, paper = (atlas_table(orientation=way).pairs.set_index(["source", "target"]) for way in ("figure", "paper"))
    assert (len(figure), figure["measured"].sum()) == (38 * 37, 9 * 8)
    assert figure.loc[[("en", "zh"), ("zh", "en")], "score"].tolist() == [-1.0, -0.1]  # ATLAS: English hurts Chinese
    assert paper["score"].swaplevel().to_dict() == figure["score"].to_dict()
    assert figure["score"].notna().all()


@pytest.mark.parametrize(("orientation", "counts"), [("figure", [6, 26]), ("paper", [9, 15])])
def test_for_how_many_targets_french_is_a_top_five_source(orientation, counts):
    """With its ties all lost, and all won. scores/matrix.py quotes this as evidence of the direction."""
    by_target = atlas_table(orientation=orientation).pairs.set_index("source").groupby("target")["score"]
    assert [(by_target.rank(method=ties, ascending=False)["fr"] <= 5).sum() for ties in ("max", "min")] == counts


def test_the_design_on_a_worked_example():
    features = pd.DataFrame({"f": ["2", "10|2", ""], "g": ["0", "", ""], "h": ["", "", ""]}, ["a", "b", "c"])
    pairs = pd.DataFrame({"source": ["a", "c"], "target": ["b", "b"]})
    a, b, c = [0, 1, 1], [1, 1, 0], [0, 0, 0]  # f=10, f=2, g=0
    assert typology_design(features, pairs).tolist() == [[*a, *b, 1, 1, 0], [*c, *b, 1, 0, 0]]

    languages = pd.DataFrame(
        {
            "glottocode": ["a1", "b1", "c1"],
            "lineage": ["x|y|z", "x|y", ""],
            "latitude": [0, 90, -90],
            "longitude": [10, 0, 0],
            "script": ["Latn", "Latn", "Cyrl"],
        },
        features.index,
    )
    quarter = np.pi / 2 * 6371
    np.testing.assert_allclose(
        pair_measures(features, languages, pairs), [[1, 3 / 7, quarter, 0], [0, 1, 2 * quarter, 1]]
    )


def test_the_baseline_adds_the_offsets_that_it_knows():
    model = NoFeatures().fit(np.array([[0, 1], [0, 2], [1, 2]]), np.array([1.0, 2.0, 6.0]))
    assert model.predict(np.array([[0, 9], [9, 2], [9, 9], [1, 1]])).tolist() == [1.5, 4, 3, 4]


def test_the_baseline_has_its_reference_figures():
    predictions = predict_held_out({"baseline": tiers(packaged_study())["no_features"]}, INLINE)
    scores = accuracy_table(predictions, ["model"], None).set_index("view")
    assert scores.loc[["pooled", "new_target", "new_source", "measured"], "pairs"].tolist() == [552, 552, 552, 42]
    assert scores.loc["pooled", ["rho", "r2"]].tolist() == pytest.approx([0.665, 0.442], abs=5e-4)
    assert scores.loc[["new_target", "new_source"], "rho"].tolist() == pytest.approx([0.06, 0.89], abs=5e-3)
    np.testing.assert_allclose(scores["no_features_rho"], scores["rho"])
    ranking = quality_intervals(predictions, 40, 0)["ranking"].query("minus == ''")
    assert ranking["mean"].tolist() == pytest.approx([0.31, 0.56, 0.24], abs=6e-3)


def test_scikit_learn_accepts_the_protocol_and_agrees():
    study = packaged_study()
    ridge = tiers(study)["pair_ridge"]
    theirs = cross_validate(Ridge(), ridge.design, study.pairs["score"], groups=ridge.groups, cv=LeaveOneLanguageOut())
    predictions = predict_held_out({"ridge": ridge}, INLINE)["ridge"]
    ours = [accuracy(predictions, predictions["fold"] == fold)["r2"] for fold in range(24)]
    np.testing.assert_allclose(ours, theirs["test_score"])

    kept = predictions[predictions["pooled"]]
    glottocode = study.languages["glottocode"]
    assert kept["new_target"].equals(kept["target"].map(glottocode) > kept["source"].map(glottocode))
    columns = kept["score"].to_numpy(), kept["predicted"].to_numpy()
    assert rho_and_r2(*columns) == pytest.approx((pearsonr(*columns)[0], r2_score(*columns)))


@given(st.lists(st.tuples(st.integers(0, 12), st.integers(0, 4)), min_size=2, max_size=15).map(np.array))
def test_ranking_quality_with_ties_on_both_sides(rows):
    score, predicted = rows.T.astype(float)
    gains = [2 ** max(10 - sum(score > own), 0) - 1 for own in score]
    found, spearman, regret = quality(score, predicted)
    if np.ptp(score) == 0:
        assert np.isnan([found, spearman, regret]).all()
        return
    assert found == pytest.approx(ndcg_score([gains], [predicted], k=3))
    assert regret == pytest.approx(score.max() - score[predicted == predicted.max()].mean())
    if np.ptp(predicted):
        assert spearman == pytest.approx(spearmanr(score, predicted)[0], abs=1e-12)


@pytest.mark.parametrize("sources", [2, 5, 30])
def test_ndcg_scores_many_models_at_once(sources):
    rng = np.random.default_rng(sources)
    score, predicted = rng.integers(0, 20, sources) * 1.0, rng.integers(0, 6, (sources, 8)) * 1.0
    gains = [2 ** max(10 - sum(score > own), 0) - 1 for own in score]
    assert ndcg(score, predicted) == pytest.approx([ndcg_score([gains], [column], k=3) for column in predicted.T])


def test_a_weighted_fit_is_that_of_the_repeated_pairs():
    rng = np.random.default_rng(0)
    (x, y), weights = rng.normal([[5], [6]], size=(2, 30)), rng.integers(0, 4, (5, 30))
    repeated = [(np.repeat(x, row), np.repeat(y, row)) for row in weights]
    found = weighted_fit(moments(x, y), weights.astype(float))
    np.testing.assert_allclose(np.transpose(found), [(pearsonr(*both)[0], r2_score(*both)) for both in repeated])


@pytest.mark.slow
def test_the_bootstrap_agrees_with_resampling_by_hand_and_is_paired():
    study = packaged_study()
    table = predict_held_out({0: tiers(study)["pair_ridge"]}, INLINE)[0]
    found = rho_intervals({"a": table, "b": table}, [("a", "b")], 3000, 0).query("view == 'new_target'")
    assert (found.query("minus == 'b'")[["rho", "low", "high"]] == 0).all(axis=None)

    rows, rng = table[table["new_target"]], np.random.default_rng(0)
    cells = [rows.pivot(index="source", columns="target", values=name).to_numpy() for name in ("score", "predicted")]
    for axis, low, high in found.query("model == 'a' and minus == ''")[["resampled", "low", "high"]].to_numpy():
        draws = []
        for drawn in rng.integers(0, 24, (3000, 24)):
            where = np.ix_(range(24) if axis == "target" else drawn, range(24) if axis == "source" else drawn)
            draws.append(np.corrcoef([side[where][~np.isnan(side[where])] for side in cells])[0, 1])
        assert [low, high] == pytest.approx(np.quantile(draws, [0.025, 0.975]), abs=0.06 * (high - low))


def test_a_p_value_counts_ties_undefined_draws_and_itself():
    assert p_value(2.0, np.array([0, 1, 2, 3, np.nan])) == 4 / 6


def test_permutation_importance_is_the_mean_over_every_shuffle():
    rng = np.random.default_rng(0)
    design, scores, feature_of = rng.random((12, 4)), rng.normal(size=12), np.array([0, 1, 0, 2])
    ridge = Ridge(0.1).fit(design[:7], scores[:7])
    design, scores = design[7:], scores[7:]
    shuffled = np.array([design[list(order)] for order in itertools.permutations(range(5))])

    def error(designs):
        return np.mean((designs @ ridge.coef_ + ridge.intercept_ - scores) ** 2)

    expected = [error(np.where(feature_of == feature, shuffled, design)) - error(design) for feature in range(3)]
    np.testing.assert_allclose(permutation_importance(ridge, design, scores, feature_of), expected)


def test_a_features_columns_are_the_design_of_that_feature_alone():
    study = packaged_study()
    design, feature_of = typology_design(study.features, study.pairs), feature_of_column(study.features)
    alone = typology_design(study.features.iloc[:, [3, 40]], study.pairs)
    np.testing.assert_array_equal(design[:, np.isin(feature_of, [3, 40])], alone)


def test_the_mantel_test_against_every_relabelling():
    study = packaged_study(6)
    measures = pair_measures(study.features, study.languages, study.pairs)
    found = mantel_tests(study.pairs, study.languages.index, {"geography": -measures[:, 2]}, 20000, 0).set_index(
        "measure"
    )
    scores, km = np.zeros((2, 6, 6))
    scores[~np.eye(6, dtype=bool)], km[~np.eye(6, dtype=bool)] = study.pairs["score"], measures[:, 2]
    upper = np.triu_indices(6, 1)
    r = [
        np.corrcoef((scores + scores.T)[np.ix_(o, o)][upper], -km[upper])[0, 1]
        for o in itertools.permutations(range(6))
    ]
    assert found.loc["geography", "r"] == pytest.approx(r[0])
    assert found.loc["geography", "p"] == pytest.approx(np.mean(r >= r[0] - 1e-12), abs=0.012)


def test_the_ridges_and_the_bias_layer_give_the_papers_figures(paper):
    rho = {"similarity_ridge": 0.0369, "pair_ridge": 0.1621, "script_ridge": 0.1386, "articles_ridge": 0.0402}
    models = tiers(paper) | metadata_models(paper)
    assert pooled(predict_held_out({name: models[name] for name in rho}, INLINE))["rho"].round(4).to_dict() == rho
    found = bias(paper, replace(SAMPLE.bias, shuffled_scores=1, mantel_permutations=1), INLINE)
    expected = {"layer_r2": 0.1199, "layer_out_of_fold_r2": -0.006, "best_raw_mean": 0.022}
    expected |= {"mantel_script": 0.334, "mantel_grambank": 0.266, "mantel_genealogy": 0.226, "mantel_geography": 0.169}
    assert {name: found.metrics[name] for name in expected} == pytest.approx(expected, abs=5e-4)
    assert set(found.tables["sources"]["source"][:2]) == {"mr", "fil"}


def papers_forests(study, engine):
    study = replace(study, config=replace(study.config, engine=engine))
    return {"tuned_forest": study.forest(study.features), **single_databases(study, SAMPLE.lolo)}


@pytest.mark.slow
@pytest.mark.parametrize(("name", "fold"), [("tuned_forest", 5), ("grambank_forest", 11), ("wals_forest", 17)])
def test_scikit_learns_engine_still_gives_its_stored_predictions(paper, name, fold):
    forest = papers_forests(paper, "sklearn")[name]
    hidden = forest.tests().query("fold == @fold")["hidden"].iloc[0]
    refitted = replace(forest, protocol=LeaveGroupsOut(((hidden,),))).submit(INLINE).result()
    np.testing.assert_allclose(refitted, np.load(SKLEARN_FORESTS)[name][forest.tests()["fold"] == fold], atol=1e-12)


@pytest.mark.slow
def test_scikit_learns_predictions_give_the_papers_figures_and_ours_come_close(paper):
    forests, stored = papers_forests(paper, "pairs"), np.load(SKLEARN_FORESTS)
    assert [one.design.shape for one in forests.values()][:2] == [(552, 2145), (552, 945)]
    ours = predict_held_out(forests, INLINE)
    theirs = {name: table.assign(predicted=stored[name]) for name, table in ours.items()}
    scores = {"pairs": pooled(ours), "sklearn": pooled(theirs)}
    assert scores["sklearn"][["rho", "r2"]][:2].round(4).to_numpy().tolist() == [[0.7046, 0.4918], [0.7798, 0.6070]]
    assert scores["sklearn"].loc["wals_forest", ["pairs", "rho"]].tolist() == pytest.approx([462, 0.648], abs=5e-4)
    np.testing.assert_allclose(scores["pairs"]["rho"], scores["sklearn"]["rho"], atol=0.03)  # a seed's sd is 0.008
