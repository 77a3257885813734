import itertools
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import pearsonr
from sklearn.linear_model import Ridge
from sklearn.metrics import r2_score
from sklearn.model_selection import cross_validate

from glotlab.languages.cldf import read_cldf
from glotlab.languages.uriel import packaged_grambank
from glotlab.run.workers import RunConfig, workers
from glotlab.transfer.atlas import MatrixConfig, atlas_languages, atlas_scores
from glotlab.transfer.baseline import NoFeatures
from glotlab.transfer.design import pair_measures, pairs_among, typology_design
from glotlab.transfer.evaluation import accuracy
from glotlab.transfer.features import feature_table, select_languages
from glotlab.transfer.lolo import lolo, lolo_accuracy, tiers
from glotlab.transfer.protocols import LeaveOneLanguageOut
from support import SAMPLE


def study(databases, orientation, count=None):
    languages = select_languages(atlas_languages(), databases["grambank"], SAMPLE.features)
    features = feature_table(languages, databases)[:count]
    return features, languages.loc[features.index], pairs_among(atlas_scores(MatrixConfig(orientation)), features.index)


def run(experiments):
    with ThreadPoolExecutor(1) as executor:
        return lolo(experiments, executor)


@pytest.fixture(scope="module")
def packaged():
    return {"grambank": packaged_grambank()}


def test_the_matrix_has_a_direction_and_says_what_was_measured():
    figure, paper = (atlas_scores(MatrixConfig(way)).set_index(["source", "target"]) for way in ("figure", "paper"))
    assert (len(figure), figure["measured"].sum()) == (38 * 37, 9 * 8)
    assert figure.loc[[("en", "zh"), ("zh", "en")], "score"].tolist() == [-1.0, -0.1]  # ATLAS: English hurts Chinese
    assert paper["score"].swaplevel().to_dict() == figure["score"].to_dict()
    assert figure["score"].notna().all()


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


@given(st.lists(st.sampled_from(list(itertools.permutations("abcdef", 2))), min_size=1, unique=True).map(np.array))
def test_no_fold_trains_on_its_hidden_language(groups):
    protocol, predicted = LeaveOneLanguageOut(), []
    for language, (train, test) in zip(protocol.languages(groups), protocol.split(None, None, groups), strict=True):
        assert language not in groups[train]
        assert all(language in pair for pair in groups[test])
        assert len(train) + len(test) == len(groups)
        predicted += list(test)
    assert sorted(predicted) == sorted(2 * list(range(len(groups))))


def test_changing_a_hidden_languages_scores_changes_none_of_its_predictions(packaged):
    features, languages, pairs = study(packaged, "figure", count=7)
    hidden = features.index[3]
    changed = pairs.assign(score=pairs["score"] + 5 * ((pairs["source"] == hidden) | (pairs["target"] == hidden)))
    before, after = (
        run(tiers(features, languages, scores, replace(SAMPLE.lolo, trees=3))) for scores in (pairs, changed)
    )
    same = before["predicted"] == after["predicted"]
    assert same[before["hidden"] == hidden].all()
    assert not same.groupby(before["model"]).all().any()


def test_scikit_learn_accepts_the_protocol_and_agrees(packaged):
    features, languages, pairs = study(packaged, "figure")
    experiment = tiers(features, languages, pairs, SAMPLE.lolo)["pair_ridge"]
    groups = pairs[["source", "target"]].to_numpy()
    theirs = cross_validate(Ridge(), experiment.design, pairs["score"], groups=groups, cv=LeaveOneLanguageOut())
    predictions = run({"ridge": experiment})
    ours = [accuracy(fold)["r2"] for _, fold in predictions.groupby("hidden", sort=False)]
    np.testing.assert_allclose(ours, theirs["test_score"])

    pooled = predictions[predictions["pooled"]]
    glottocode = languages["glottocode"].to_dict()
    assert all(row.hidden == max(row.source, row.target, key=glottocode.get) for row in pooled.itertuples())
    columns = pooled["score"], pooled["predicted"]
    assert accuracy(pooled) == pytest.approx({"pairs": 552, "rho": pearsonr(*columns)[0], "r2": r2_score(*columns)})


def test_the_baseline_adds_the_offsets_that_it_knows():
    model = NoFeatures().fit(np.array([[0, 1], [0, 2], [1, 2]]), np.array([1.0, 2.0, 6.0]))
    assert model.predict(np.array([[0, 9], [9, 2], [9, 9], [1, 1]])).tolist() == [1.5, 4, 3, 4]


def test_the_baseline_has_its_reference_figures(packaged):
    features, languages, pairs = study(packaged, "figure")
    baseline = {"no_features": tiers(features, languages, pairs, SAMPLE.lolo)["no_features"]}
    scores = lolo_accuracy(run(baseline)).set_index("view")
    assert scores["pairs"].to_dict() == {"pooled": 552, "new_target": 552, "new_source": 552, "measured": 42}
    assert scores.loc["pooled", ["rho", "r2"]].tolist() == pytest.approx([0.665, 0.442], abs=5e-4)
    assert scores.loc[["new_target", "new_source"], "rho"].tolist() == pytest.approx([0.06, 0.89], abs=5e-3)


@pytest.mark.slow
def test_the_papers_figures_come_out_to_four_digits(reference_data):
    databases = {name: read_cldf(reference_data / name, name) for name in ("grambank", "wals")}
    features, languages, pairs = study(databases, "paper")
    experiments = tiers(features, languages, pairs, SAMPLE.lolo)
    assert [experiments[name].design.shape for name in ("tuned_forest", "grambank_forest")] == [(552, 2145), (552, 945)]
    rho = {"similarity_ridge": 0.0369, "pair_ridge": 0.1621, "tuned_forest": 0.7046, "grambank_forest": 0.7798}
    with workers(RunConfig("auto"), "Reference figures") as pool:
        predictions = lolo({name: experiments[name] for name in [*rho, "wals_forest"]}, pool)
    scores = lolo_accuracy(predictions).query("view == 'pooled'").set_index("model").round(4)
    assert scores["rho"].drop("wals_forest").to_dict() == rho
    assert scores.loc["wals_forest", ["pairs", "rho"]].tolist() == pytest.approx([22 * 21, 0.648], abs=5e-4)
    assert scores.loc[["tuned_forest", "grambank_forest"], "r2"].tolist() == [0.4918, 0.6070]
