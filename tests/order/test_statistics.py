import itertools

import numpy as np
import pandas as pd
import pytest
from scipy.stats import rankdata
from sklearn.cross_decomposition import PLSRegression
from sklearn.linear_model import LinearRegression
from sklearn.metrics import r2_score
from sklearn.model_selection import LeaveOneOut, cross_val_predict

from glotlab.order.analysis import asymmetries, free_fixed_p, signed_rank_p
from glotlab.order.pls import PLS, PLSConfig, analyse_pls, leave_one_out, pls_targets, q2, q2_p_value


def reference(components):
    return PLSRegression(components, tol=1e-22, max_iter=100_000)


def planted(seed, noise=0.3):
    rng = np.random.default_rng(seed)
    latent = rng.normal(size=(10, 2))
    x = (latent @ rng.normal(size=(2, 9)) + noise * rng.normal(size=(10, 9))) * np.geomspace(0.1, 1000, 9)
    return x, 4 + latent @ rng.normal(size=(2, 5)) + noise * rng.normal(size=(10, 5))


def two_sided(null, observed):
    return min(1, 2 * min(np.mean(np.array(null) >= observed), np.mean(np.array(null) <= observed)))


@pytest.mark.parametrize("decimals", [9, 0], ids=["distinct", "ties and zeros"])
def test_both_tests_equal_brute_force(decimals):
    values = pd.Series(np.random.default_rng(3).normal(1, 2, 10).round(decimals), list("abcdefghij"))
    nonzero = values[values != 0]
    ranks = rankdata(nonzero.abs())
    null = [ranks @ signs for signs in itertools.product([0, 1], repeat=len(ranks))]
    assert signed_rank_p(values, "two-sided") == pytest.approx(two_sided(null, ranks[nonzero > 0].sum()))

    ranks = rankdata(values[:9])  # j has no label
    null = [sum(group) for group in itertools.combinations(ranks, 4)]
    assert free_fixed_p(values, "abcd", "efghiz", "two-sided") == pytest.approx(two_sided(null, ranks[:4].sum()))
    assert free_fixed_p(values, "abcd", "efghi", "greater") == pytest.approx(np.mean(null >= ranks[:4].sum()))


def test_asymmetry_is_the_median_over_paired_thetas():
    thetas = [-np.inf, -3, -2, -1, 0, 0.5, 1, 2, 3, np.inf]
    surprisal = pd.DataFrame([[99, 14, 7, 6, 50, 50, 5, 5, 4, 0]], ["en"], thetas)
    assert asymmetries(surprisal).to_dict() == {"en": 2}


@pytest.mark.parametrize("components", [1, 2, 3])
@pytest.mark.parametrize("seed", range(3))
def test_pls_equals_scikit_learn(seed, components):
    x, y = planted(seed)
    x[:, 3] = 7  # a measure that does not vary
    ours, theirs = PLS.fit(x, y, components), reference(components).fit(x, y)
    np.testing.assert_allclose(ours.predict(x), theirs.predict(x), atol=1e-7)
    np.testing.assert_allclose(ours.scores, theirs.x_scores_, atol=1e-7)
    np.testing.assert_allclose(ours.x_loadings, theirs.x_loadings_, atol=1e-7)
    held_out = cross_val_predict(reference(components), x, y, cv=LeaveOneOut())
    np.testing.assert_allclose(leave_one_out(x, y, components), held_out, atol=1e-7)


def test_a_languages_own_curve_cannot_change_its_prediction():
    x, y = planted(0)
    changed = y + 100 * (np.arange(10) == 4)[:, None]
    np.testing.assert_array_equal(leave_one_out(x, y, 2)[4], leave_one_out(x, changed, 2)[4])


def test_a_stack_of_fits_equals_each_alone():
    x, y = planted(1)
    stack = np.array([x, x[::-1], np.roll(x, 1, axis=0)])
    np.testing.assert_allclose(q2(stack, y, 2), [q2(one, y, 2) for one in stack])


def test_the_permutation_test_finds_a_planted_effect_and_keeps_its_level():
    rng = np.random.default_rng(0)
    shuffles = np.array([rng.permutation(10) for _ in range(99)])
    assert q2_p_value(*planted(0, noise=0.05), 2, shuffles) == 0.01
    null = [q2_p_value(planted(i)[0], planted(1000 + i)[1], 2, shuffles) for i in range(100)]
    assert np.mean(np.array(null) <= 0.1) < 0.2
    assert 0.4 < np.mean(null) < 0.6


def test_every_reported_r2_equals_scikit_learn():
    x, y = planted(2)
    names = pd.Index(list("abcdefghij"), name="language")
    thetas = pd.Index([-np.inf, -1, 0, 1, 2, np.inf], name="theta")
    surprisal = pd.DataFrame(np.column_stack([np.arange(10), y]), names, thetas)
    free, measures = pd.Series([0.0, 1.0] * 5, names), pd.DataFrame(x, names, ["fertility", *"12345678"])
    result = analyse_pls(pls_targets(surprisal, 7 * surprisal**2), measures, free, PLSConfig(2, 9), seed=0)

    def held_out(model, x, y):
        return cross_val_predict(model, x, y, cv=LeaveOneOut())

    predicted = held_out(reference(2), x, y)
    assert result.r2 == pytest.approx(r2_score(y.ravel(), reference(2).fit(x, y).predict(x).ravel()))
    assert result.loo_r2 == pytest.approx(r2_score(y.ravel(), predicted.ravel()))
    per_language = r2_score(y.T, predicted.T, multioutput="raw_values")
    np.testing.assert_allclose(result.tables["pls_languages"]["loo_r2"], per_language, rtol=1e-6)
    for components, rows in result.tables["pls_thetas"].groupby("components"):
        model = reference(components)
        for column, guess in ("r2", model.fit(x, y).predict(x)), ("loo_r2", held_out(model, x, y)):
            np.testing.assert_allclose(rows[column], r2_score(y, guess, multioutput="raw_values"), atol=1e-6)

    targets = {"surprisal": y, "delta": y[:, :-1] - y[:, -1:], "delta_sentence": 7 * y[:, :-1] ** 2}
    predictors = {
        "vocabulary": (reference(2), x),
        "fertility": (LinearRegression(), x[:, :1]),
        "free_fixed": (LinearRegression(), free.to_numpy()[:, None]),
    }
    assert len(result.tables["pls_baselines"]) == 9
    for row in result.tables["pls_baselines"].itertuples():
        curves = targets[row.target]
        means = np.array([np.delete(curves, i, axis=0).mean(axis=0) for i in range(10)])
        error = ((curves - held_out(*predictors[row.predictors], curves)) ** 2).sum()
        assert row.q2 == pytest.approx(1 - error / ((curves - means) ** 2).sum(), abs=1e-6)
