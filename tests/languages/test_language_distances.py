"""Distances between languages by their coordinates and by URIEL's vectors."""

from importlib.metadata import distribution

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

from glotlab.languages.distances import great_circle_km, lang2vec_similarities, uriel_distances
from glotlab.scores.matrix import atlas_languages


def places(*codes):
    return pd.DataFrame({"iso639_3": codes, "latitude": np.arange(len(codes)), "longitude": 0.0})


def test_great_circles_are_the_arcs_over_chords():
    rng = np.random.default_rng(0)
    degrees = np.vstack([rng.uniform([-90, -180], [90, 180], (20, 2)), [[8, 20], [-8, -160], [90, 0]]])
    lat, lon = np.radians(degrees).T
    points = np.column_stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)])
    expected = 2 * 6371 * np.arcsin(np.minimum(cdist(points, points) / 2, 1))
    found = great_circle_km(pd.DataFrame(degrees, columns=["latitude", "longitude"]).astype(str))
    np.testing.assert_allclose(found, expected, atol=1e-3)


@pytest.mark.parametrize(
    ("measure", "table", "prefix"),
    [
        ("genetic", "family_features", "F_"),
        ("syntactic", "feature_predictions", "S_"),
        ("phonological", "feature_predictions", "P_"),
        ("inventory", "feature_predictions", "INV_"),
        ("featural", "feature_predictions", ""),
    ],
)
def test_distances_are_scipys_cosines(measure, table, prefix):
    languages = places("rus", "eng", "nan", "deu", "jpn")  # nan is Min Nan Chinese
    with np.load(distribution("lang2vec").locate_file(f"lang2vec/data/{table}.npz")) as arrays:
        rows = [list(arrays["langs"]).index(code) for code in languages["iso639_3"]]
        vectors = arrays["data"][rows][:, [name.startswith(prefix) for name in arrays["feats"]], 0]
    expected = cdist(vectors, vectors, "cosine")
    np.testing.assert_allclose(uriel_distances(languages)[measure], expected, atol=1e-12)
    if measure == "featural":
        np.testing.assert_allclose(lang2vec_similarities(languages)["cosine"], 1 - expected, atol=1e-12)


def test_only_what_is_unknown_is_nan():
    languages = places("eng", None, "", "zzz", "deu").assign(latitude=["52", "1", "2", None, ""])
    for measure, matrix in (uriel_distances(languages) | lang2vec_similarities(languages)).items():
        known = np.array([1, 1, 1, 0, 0] if measure == "geographic" else [1, 0, 0, 0, 1], bool)
        assert (np.isnan(matrix) == ~np.outer(known, known)).all(), measure


def test_an_isolate_is_related_to_itself_alone():
    genetic = uriel_distances(places("eus", "eus", "zun", "eng"))["genetic"]
    assert genetic.tolist() == [[0, 0, 1, 1], [0, 0, 1, 1], [1, 1, 0, 1], [1, 1, 1, 0]]


def test_every_atlas_language_has_vectors():
    assert np.isfinite(lang2vec_similarities(atlas_languages())["cosine"]).all()
