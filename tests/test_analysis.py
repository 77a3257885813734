import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from glotlab.order.analysis import analyse
from glotlab.order.curves import is_whole, language_curve
from glotlab.order.explanation import PLSConfig
from glotlab.order.learning import Scores
from glotlab.order.surprisal import model_table, sentence_table
from glotlab.order.variants import GridConfig, Variant
from glotlab.report.order import delta_figure
from glotlab.report.style import png
from glotlab.run.files import read_table, write_table
from support import SAMPLE

CONFIG = replace(SAMPLE.analysis, resamples=100, pls=PLSConfig(2, 19))
GRID = GridConfig((-1.0, 0.0, 1.0), (0, 1))
TOKENS = np.arange(5, 65)


def planted(language, size, grid=GRID, noise=0.0):
    """ΔS(0) is `size`, the asymmetry a tenth of it, and seed 1 costs 0.2 everywhere."""
    shape = {None: 0, -1: 0.6, 0: 1, 1: 0.5}
    rng, tables = np.random.default_rng(0), []
    for variant in grid.variants():
        per_token = 4 + size * shape[variant.theta] + 0.2 * variant.seed + noise * rng.normal(size=len(TOKENS))
        scores = Scores(300, TOKENS, per_token * TOKENS)
        tables.append(sentence_table(language, variant, ["two words"] * len(TOKENS), scores))
    return pd.concat(tables)


def study(languages, grid=GRID, config=CONFIG):
    sizes = np.arange(1, len(languages) + 1) / 10
    measures = pd.DataFrame({"fertility": 3 - sizes, "words_per_sentence": sizes**2}, list(languages))
    sentences = [planted(language, size, grid) for language, size in zip(languages, sizes, strict=True)]
    return analyse(sentences, measures[::-1], config)


def test_surprisal_is_the_mean_over_tokens_not_over_sentences():
    scores = Scores(300, np.array([2, 8]), np.array([10.0, 20.0]))
    row = model_table(sentence_table("nan", Variant("original", None, 0), ["ab", "c de"], scores)).iloc[0]
    bits = 30 / math.log(2)
    measures = ["surprisal", "bits_per_sentence", "bits_per_word", "bits_per_character"]
    assert row[measures].tolist() == pytest.approx([3, bits / 2, bits / 3, bits / 6])


def test_planted_effects_come_back():
    result = study(SAMPLE.languages)
    assert result.skipped == {}
    expected = {
        "delta_irregular_mean": 0.55,
        "asymmetry_median": 0.055,
        "asymmetry_p": 2 / 2**10,
        "free_fixed_p": 2 / math.comb(10, 5),
        "pls_r2": 1,
        "pls_loo_r2": 1,
    }
    assert {name: result.metrics[name] for name in expected} == pytest.approx(expected)
    english = result.tables["languages"].set_index("language").loc["en"]
    assert english[["surprisal_original", "delta_irregular", "fertility"]].tolist() == pytest.approx([4.1, 0.1, 2.9])
    irregular = result.tables["free_fixed"].set_index("measure").loc["delta_irregular"]
    assert irregular[["fixed_median", "free_median"]].tolist() == pytest.approx([0.3, 0.8])


def test_the_interval_equals_scipys_paired_bootstrap():
    sentences = planted("en", 0.3, GridConfig((0.0,), (0,)), noise=0.5)
    original, uniform, _ = sentences["nats"].to_numpy().reshape(3, -1)
    expected = stats.bootstrap(
        (uniform - original, TOKENS),
        lambda extra, tokens, axis: extra.sum(axis) / tokens.sum(axis),
        paired=True,
        method="percentile",
        rng=0,
    ).confidence_interval
    point = language_curve(sentences, resamples=9999, seed=0).iloc[1]
    assert (point["delta_low"], point["delta_high"]) == pytest.approx(expected, abs=0.01)


def test_what_a_small_run_cannot_answer_is_skipped_with_the_reason():
    result = study(["nan", "no"], GridConfig((1.0,), (0,)))
    assert "both signs" in result.skipped["the asymmetry test"]
    assert "lacks 0" in result.skipped["the free/fixed test"]
    assert "4 or more languages" in result.skipped["PLS"]
    assert all(map(math.isnan, result.metrics.values()))
    assert result.tables["curves"].query("theta == 1")["delta"].tolist() == pytest.approx([0.05, 0.1])
    figure = delta_figure(result.tables["curves"], result.tables["languages"].set_index("language"), "")
    assert png(figure).startswith(b"\x89PNG")


def test_an_unlabelled_language_stays_out_of_the_free_fixed_test():
    result = study(["en", "fr", "xx", "hu", "fi"])
    assert result.metrics["free_fixed_p"] == pytest.approx(2 / math.comb(4, 2))
    assert list(result.skipped) == ["xx in the free/fixed test", "the free/fixed baseline of PLS"]


def test_a_theta_with_many_digits_survives_the_table(tmp_path):
    variant = Variant("mallows", 5.054249485322979, 0)
    write_table(tmp_path / "en.csv", sentence_table("en", variant, ["a b"], Scores(300, np.array([3]), np.ones(1))))
    assert is_whole(read_table(tmp_path / "en.csv"), "en", [variant], 1)


def test_partial_tables_are_noticed(tmp_path):
    write_table(tmp_path / "nan.csv", planted("nan", 0.1))
    table = read_table(tmp_path / "nan.csv")
    assert is_whole(table, "nan", GRID.variants(), len(TOKENS))
    assert not is_whole(table[:-1], "nan", GRID.variants(), len(TOKENS))
    assert not is_whole(table, "en", GRID.variants(), len(TOKENS))
    assert not is_whole(table, "nan", replace(GRID, thetas=(-2.0, 0.0, 2.0)).variants(), len(TOKENS))
