import itertools
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from glotlab.order.perturbations import inversions, mallows

uniforms = st.lists(st.floats(0, 1, exclude_max=True), min_size=1, max_size=80).map(np.array)
thetas = st.floats(allow_nan=False, allow_infinity=False)


def count_inversions(order):
    return sum(a > b for a, b in itertools.combinations(order, 2))


@pytest.mark.parametrize("n", [2, 3, 4])
@pytest.mark.parametrize("theta", [-1.0, -0.28, 0.0, 0.05, 0.7])
def test_draws_follow_the_enumerated_distribution(n, theta):
    orders = list(itertools.permutations(range(n)))
    weights = np.exp([-theta * count_inversions(order) for order in orders])
    draws = Counter(tuple(mallows(u, theta)) for u in np.random.default_rng(n).random((12_000, n)))
    assert stats.chisquare([draws[order] for order in orders], 12_000 * weights / weights.sum()).pvalue > 0.001


@pytest.mark.parametrize("theta", [-9.0, -1.0, -0.05, 0.0, 0.05, 0.28, 2.5])
def test_mean_distance_has_its_closed_form(theta):
    n, j, q = 30, np.arange(1, 31), np.exp(-theta)
    expected = n * q / (1 - q) - np.sum(j * q**j / (1 - q**j)) if theta else n * (n - 1) / 4
    distances = [inversions(mallows(u, theta)) for u in np.random.default_rng(1).random((3000, n))]
    assert abs(np.mean(distances) - expected) < 4 * stats.sem(distances)


@given(uniforms, thetas)
def test_any_theta_gives_a_permutation(u, theta):
    order = mallows(u, theta)
    assert sorted(order) == list(range(len(u)))
    assert inversions(order) == count_inversions(order)


@given(uniforms, thetas.filter(bool))
def test_negating_theta_reverses(u, theta):
    assert list(mallows(u, -theta)) == list(mallows(u, theta))[::-1]


def test_distance_falls_as_theta_grows_from_zero_to_the_identity():
    for u in np.random.default_rng(2).random((20, 40)):
        distances = [inversions(mallows(u, theta)) for theta in [0, 1e-300, 1e-9, 0.05, 0.3, 1, 9, 1e300]]
        assert distances == sorted(distances, reverse=True)
        assert distances[0] == distances[2]
        assert distances[-1] == 0
