"""The fast forest against scikit-learn's, and against the distribution that both must have."""

import itertools
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chi2_contingency, chisquare
from sklearn.base import clone
from sklearn.ensemble import RandomForestRegressor
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.tree import DecisionTreeRegressor

from glotlab.errors import InputError
from glotlab.transfer.forest import PairForest, arrange


def pair_design(languages, features, seed=0):
    """[source, target, differs], and scores with a source effect, a target effect and noise."""
    rng = np.random.default_rng(seed)
    profiles = rng.integers(0, 2, (languages, features), np.uint8)
    source, target = np.array(list(itertools.permutations(range(languages), 2))).T
    design = np.hstack([profiles[source], profiles[target], profiles[source] ^ profiles[target]])
    return design, rng.normal(size=languages)[source] + profiles[target, 0] + rng.normal(size=len(design))


def one_tree(**settings):
    return PairForest(1, bootstrap=False, random_state=0, **settings)


@pytest.mark.parametrize("settings", [{}, {"max_depth": 1}, {"max_depth": 5}, {"min_samples_leaf": 7}])
@pytest.mark.parametrize(("languages", "features"), [(5, 3), (14, 40), (24, 100)])
def test_a_tree_with_no_randomness_predicts_as_scikit_learns(languages, features, settings):
    design, y = pair_design(languages, features)
    theirs = DecisionTreeRegressor(**settings).fit(design, y).predict(design)
    np.testing.assert_allclose(one_tree(**settings).fit(design, y).predict(design), theirs, atol=1e-12)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("settings", [{"max_depth": 5}, {"min_samples_leaf": 25}])
def test_with_no_ties_it_does_so_for_new_rows_too(seed, settings):
    rng = np.random.default_rng(seed)
    design, new = rng.integers(0, 2, (2, 2000, 40))
    y = design[:, :5] @ rng.normal(size=5) + rng.normal(size=2000)
    theirs = DecisionTreeRegressor(**settings).fit(design, y).predict(new)
    np.testing.assert_allclose(one_tree(**settings).fit(design, y).predict(new), theirs, atol=1e-12)


@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (1e12, 0), (1, 1e6)])
def test_the_units_of_the_scores_do_not_matter(scale, shift):
    design, y = pair_design(10, 20)
    plain, moved = (one_tree(max_depth=4).fit(design, z).predict(design) for z in (y, y * scale + shift))
    np.testing.assert_allclose((moved - shift) / scale, plain, atol=1e-8)


def outcomes(engine, design, y, queries, trees, **settings):
    """How often single trees give each vector of predictions."""
    if engine is RandomForestRegressor:
        fitted = engine(trees, random_state=0, **settings).fit(design, y).estimators_
    else:
        fitted = (engine(1, random_state=seed, **settings).fit(design, y) for seed in range(trees))
    return Counter(tuple(tree.predict(queries).round(9)) for tree in fitted)


@pytest.mark.slow
@pytest.mark.parametrize("tried", [1, 3, 6])  # the first two are drawn one by one, and the last by rank
def test_the_best_of_the_drawn_columns_wins_as_often_as_enumeration_says(tried):
    """Among copies, a complement, constant columns, and a column whose leaf would be too small."""
    a, b, c, lone = [0, 0, 0, 1, 1, 1], [0, 0, 1, 1, 1, 1], [0, 1, 0, 1, 0, 1], [1, 0, 0, 0, 0, 0]
    design = np.array([a, a, np.subtract(1, a), b, c, lone, [0] * 6, [1] * 6, [0] * 6]).T
    y, gains = np.array([0.0, 1, 2, 7, 9, 14]), [3, 3, 3, 2, 1, 0, None, None, None]
    queries = np.eye(9, dtype=int)

    def outcome(column):
        sides = [y[design[:, column] == query[column]].mean() if gains[column] else y.mean() for query in queries]
        return tuple(np.round(sides, 9))

    expected = Counter()
    for drawn in itertools.combinations(range(9), tried):
        varying = [column for column in drawn if gains[column] is not None]
        best = [column for column in varying if gains[column] == max(gains[other] for other in varying)] or range(6)
        expected.update({key: n / len(best) for key, n in Counter(map(outcome, best)).items()})
    settings = {"max_features": tried, "max_depth": 1, "min_samples_leaf": 2, "bootstrap": False}
    for engine in PairForest, RandomForestRegressor:
        found = outcomes(engine, design, y, queries, 600, **settings)
        assert set(found) <= set(expected)
        shares = np.array(list(expected.values())) / expected.total()
        assert chisquare([found[key] for key in expected], 600 * shares).pvalue > 0.001


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Using the fractional value")
@pytest.mark.parametrize("settings", [{"max_features": 0.5}, {"min_samples_leaf": 2}, {"max_samples": 0.6}])
def test_bootstrapped_trees_have_scikit_learns_distribution(settings):
    design = np.array([[0, 0, 1, 0], [0, 1, 1, 0], [1, 0, 0, 0], [1, 1, 1, 1], [1, 1, 0, 1]])
    y, queries = np.array([0.0, 1, 3.3, 7.9, 19]), np.array([[0, 1, 0, 1]])
    ours, theirs = (
        outcomes(engine, design, y, queries, 700, **settings) for engine in (PairForest, RandomForestRegressor)
    )
    common = [key for key, n in (ours + theirs).items() if n >= 10]
    assert len(common) >= 4
    assert chi2_contingency([[side[key] for key in common] for side in (ours, theirs)]).pvalue > 0.001


def test_a_prediction_depends_on_the_seed_and_not_on_the_other_queries():
    design, y = pair_design(10, 30)
    forest = PairForest(20, max_features="sqrt", random_state=1).fit(design[20:], y[20:])
    together = forest.predict(design[:20])
    assert [forest.predict(row[None])[0] for row in design[:20]] == together.tolist()
    assert clone(forest).fit(design[20:], y[20:]).predict(design[:20]).tolist() == together.tolist()
    assert forest.set_params(random_state=2).fit(design[20:], y[20:]).predict(design[:20]).tolist() != together.tolist()


def test_one_deep_forest_serves_every_depth():
    design, y = pair_design(10, 30)
    forest, depths = PairForest(10, max_features=0.3, random_state=1), [3, None, 1, 50]
    apart = [clone(forest).set_params(max_depth=depth).fit(design, y).predict(design) for depth in depths]
    np.testing.assert_array_equal(forest.fit(design, y).predict_at_depths(design, depths), apart)


@given(st.integers(1, 70), st.integers(1, 70), st.sampled_from([0.02, 0.5]), st.integers(0, 99))
def test_a_full_tree_gives_the_mean_of_the_rows_that_it_cannot_tell_apart(rows, columns, density, seed):
    rng = np.random.default_rng(seed)
    design, y = rng.random((rows, columns)) < density, rng.integers(0, 3, rows).astype(float)
    expected = [y[(design == row).all(axis=1)].mean() for row in design]
    np.testing.assert_allclose(one_tree(max_features="log2").fit(design, y).predict(design), expected, atol=1e-12)


def test_the_languages_of_a_pair_design_are_found():
    columns = arrange(pair_design(24, 100)[0])
    assert sorted(len(set(block)) for block in columns.class_of) == [24, 24, 24 * 23 // 2]


def test_scikit_learn_can_tune_it():
    design, y = pair_design(8, 10)
    search = GridSearchCV(PairForest(10, random_state=0), {"min_samples_leaf": [1, 500]}, cv=[(range(56), range(56))])
    assert search.fit(design, y).best_params_ == {"min_samples_leaf": 1}


@pytest.mark.parametrize(
    ("settings", "design", "message"),
    [
        ({}, [[0.5], [1]], "0s and 1s, and this one has 0.5"),
        ({}, np.zeros((2**16, 1)), "up to 65,535 rows"),
        ({"max_features": "half"}, [[0], [1]], "max_features is 'half'"),
        ({"max_features": 2}, [[0], [1]], "max_features is 2"),
        ({"max_samples": 1.5}, [[0], [1]], "max_samples is 1.5"),
        ({"max_samples": 0.5, "bootstrap": False}, [[0], [1]], "None without bootstrap"),
        ({"max_depth": 0}, [[0], [1]], "max_depth is 0"),
        ({"n_estimators": 0}, [[0], [1]], "n_estimators is 0"),
    ],
)
def test_bad_input_is_named(settings, design, message):
    with pytest.raises(InputError, match=message):
        PairForest(**settings).fit(design, np.zeros(len(design)))


def test_queries_must_fit_the_design():
    with pytest.raises(NotFittedError):
        PairForest().predict([[0]])
    with pytest.raises(ValueError, match="has 2 features"):
        PairForest().fit([[0], [1]], [0, 1]).predict([[0, 1]])


def test_the_largest_design_does_not_overflow():
    design = np.random.default_rng(0).integers(0, 2, (2**16 - 1, 3))
    y = design @ [1.0, 10, 100]
    theirs = DecisionTreeRegressor(max_depth=2).fit(design, y).predict(design[:50])
    np.testing.assert_allclose(one_tree(max_depth=2).fit(design, y).predict(design[:50]), theirs)
