"""The predictor against independent truths, and its promise that a hidden language stays hidden."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestRegressor
from sklearn.kernel_ridge import KernelRidge

from glotlab.languages.names import Language, resolve
from glotlab.transfer.evaluation import predict_held_out
from glotlab.transfer.evidence.registry import Evidence, describe_evidence, has_typology, is_blank
from glotlab.transfer.measures.quality import quality
from glotlab.transfer.ranker.calibration import telling_gap
from glotlab.transfer.ranker.design import Design, Variances
from glotlab.transfer.ranker.gaussian_process import solve
from glotlab.transfer.ranker.levels import SIGNAL_TO_NOISE, Levels
from glotlab.transfer.ranker.models import DEFAULT_NAME, KernelRanker, compared_models
from glotlab.transfer.ranker.predictor import Predictor
from glotlab.transfer.ranker.ranker import DEFAULT, Ranker, select
from glotlab.transfer.ranker.reasons import merit_parts, reasons
from glotlab.transfer.ranker.shallow_forest import shallow_forest
from score_tables import related_table

NOWHERE = Language("xx", "Nowhere", "", "", "", (), None, None, None)


def split(pairs, code):
    return pairs[(pairs["source"] != code) & (pairs["target"] != code)], pairs[pairs["target"] == code]


def test_the_solver_is_kernel_ridge_and_its_shortcut_is_a_refit():
    random = np.random.default_rng(0)
    source, target = np.nonzero(random.random((7, 6)) < 0.7)
    columns, values = random.normal(size=(len(source), 4)), random.normal(size=(len(source), 2))
    kernel = np.cov(random.normal(size=(6, 9)))
    own = (source[:, None] == source) * kernel[target][:, target]
    shared = columns @ columns.T + (target[:, None] == target)
    found = solve(source, target, columns, values, kernel, 0.4)

    def duals(rows):
        return KernelRidge(alpha=0.4, kernel="precomputed").fit((own + shared)[rows][:, rows], values[rows]).dual_coef_

    assert found.duals[source, target] == pytest.approx(duals(target >= 0))
    assert found.weights == pytest.approx(columns.T @ duals(target >= 0))
    for hidden in np.eye(6, dtype=bool)[target].T:
        assert found.held_out[hidden] == pytest.approx((own + shared)[hidden][:, ~hidden] @ duals(~hidden))
        assert found.held_out_shared[hidden] == pytest.approx(shared[hidden][:, ~hidden] @ duals(~hidden))


def test_levels_average_kernel_ridges_by_likelihood_and_their_shortcut_is_a_refit():
    random = np.random.default_rng(1)
    points = random.normal(size=(2, 9))
    kernels, values = np.exp(-((points[:, :, None] - points[:, None]) ** 2)), points[0] + random.normal(5, 0.3, 9)
    refits = [Levels(kernels[:, kept][:, :, kept], values[kept]) for kept in ~np.eye(9, dtype=bool)]
    predicted = [refit.predict(np.delete(kernels[:, row], row, axis=1)) for row, refit in enumerate(refits)]
    assert Levels(kernels, values).held_out == pytest.approx(predicted)

    answers, odds = [], []
    for kernel, prior in (kernels[0], 1), (kernels[1], 1), (kernels.mean(axis=0), 2):
        for ratio in SIGNAL_TO_NOISE:
            wide = ratio * kernel + 1e7  # a vague prior on the mean
            ridge = KernelRidge(alpha=1, kernel="precomputed").fit(wide[1:, 1:], values[1:])
            answers.append(ridge.predict(wide[:1, 1:])[0])
            odds.append(
                prior * (values[1:] @ ridge.dual_coef_) ** -3.5 / np.linalg.det(wide[1:, 1:] + np.eye(8)) ** 0.5
            )
    assert predicted[0] == pytest.approx(np.average(answers, weights=odds), abs=1e-4)


@pytest.mark.slow
def test_the_shallow_forest_is_scikit_learns_up_to_chance():
    random = np.random.default_rng(2)
    traits = random.random((80, 30)) < 0.4
    values = (3 * traits[:, 0] + 2 * (traits[:, 1] & traits[:, 2]) + random.normal(0, 0.5, 80))[:50]
    theirs = RandomForestRegressor(300, max_depth=3, max_features=0.5, oob_score=True, random_state=0)
    theirs.fit(traits[:50], values)
    predicted, out_of_bag = shallow_forest(traits, np.arange(50), values)
    assert np.abs(predicted - theirs.predict(traits)).mean() < 0.1
    assert np.abs(out_of_bag - theirs.oob_prediction_).mean() < 0.15


def test_a_clear_winner_takes_all_and_equals_share():
    first, second = np.linspace(0, 1, 20), np.linspace(1, 0, 20)
    assert select(np.column_stack([first, first + 0.1]), "resampled").tolist() == [0, 1]
    assert select(np.column_stack([first, second, first * 0]), "resampled") == pytest.approx([0.5, 0.5, 0], abs=0.06)


def test_the_telling_gap_is_where_nine_duels_in_ten_are_won():
    random = np.random.default_rng(3)
    merits, target = random.normal(0, 2, 8000), np.arange(8000) // 4
    assert telling_gap(merits, merits + random.gumbel(size=8000), target) == pytest.approx(np.log(9), rel=0.1)
    assert telling_gap(merits, -merits, target) == np.inf


@pytest.mark.slow
def test_a_hidden_languages_scores_change_neither_selection_nor_predictions_nor_intervals():
    table = related_table()

    class WithShares(Predictor):
        def predict(self, pairs):
            assert "score" not in pairs
            return super().predict(pairs).assign(shares=str(self.ranker.shares))

    def held_out(pairs):
        evidence = Evidence(table.languages)
        own = replace(compared_models(evidence, pairs)[DEFAULT_NAME], model=KernelRanker(evidence, (), WithShares))
        with ThreadPoolExecutor(1) as pool:
            return predict_held_out({"own": own}, pool)["own"].drop(columns="score").set_index("target")

    touched = (table.pairs[["source", "target"]] == "nl").any(axis=1)
    before, after = held_out(table.pairs), held_out(table.pairs.assign(score=table.pairs["score"] * (1 - 9 * touched)))
    pd.testing.assert_frame_equal(before.loc["nl"], after.loc["nl"], check_exact=True)
    assert not before.loc["de"].equals(after.loc["de"])


def test_kernels_stay_kernels_where_evidence_is_missing():
    table = related_table()
    languages = table.languages | {"de": NOWHERE, "fi": NOWHERE}
    design = Design(Evidence(languages), table.pairs, (), Variances())
    assert np.linalg.eigvalsh(design.kernels).min() > -1e-9
    assert np.isfinite(design.columns(table.pairs)).all()


def test_a_pair_feature_is_learned_whatever_its_scale():
    table = related_table()
    size = np.random.default_rng(4).normal(size=len(table.pairs))
    train, test = split(table.pairs.assign(score=size, size=10 ** (3 * size)), "pl")
    evidence = Evidence(table.languages)
    predictor = Predictor(evidence, train, ["size"])
    assert quality(test["score"].to_numpy(), predictor.predict(test)["predicted"].to_numpy())[1] > 0.9
    assert reasons(predictor.ranker, test)[test["score"].argmax()].startswith("high size")


def test_the_parts_add_up_to_the_merit_and_the_words_follow_the_table():
    table = related_table()
    train, test = split(table.pairs, "pt")
    train, test = train[train["source"] != "it"], test.reset_index(drop=True)  # so that one source is new
    evidence = Evidence(table.languages)
    ranker = Ranker(evidence, train, (), DEFAULT)
    assert np.ptp(ranker.merits(test) - merit_parts(ranker, test).sum(axis=1)) < 1e-9
    words = dict(zip(test["source"], reasons(ranker, test), strict=True))
    assert "related (West Ibero-Romance)" in words["es"]
    assert "in general" not in words["it"]
    contrary = reasons(Ranker(evidence, train.assign(score=-train["score"]), (), DEFAULT), test)
    assert "unrelated" in contrary[test["source"].tolist().index("fi")]


def test_evidence_says_what_it_has():
    german, turkish = (describe_evidence(resolve(code).language) for code in ("de", "tr"))
    assert [kind for kind, text in german.items() if not text] == ["Grambank"]
    assert all(turkish.values())
    assert has_typology(resolve("ur").language)
    assert is_blank(NOWHERE)
    assert not any(describe_evidence(NOWHERE).values())
