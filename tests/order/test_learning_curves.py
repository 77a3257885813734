"""Learning curves and their areas, against closed forms and SciPy."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import glotlab
from corpora import run, saved
from glotlab.errors import InputError
from glotlab.learners.protocol import HistoryRow
from glotlab.order.learning_curves import areas, history_table, learning_curves, mean_areas, with_controls
from glotlab.order.variants import ModelSpec, Variant
from support import sample_lines

SMALL = {"learner": "transformer", "vocab_size": 300, "settings": {"evaluations": 3, "epochs": 1}}


def test_the_area_is_the_mean_height_and_its_difference_is_paired_by_seed():
    offsets = {"original": [0, 3, 9], "reverse": [0.1, 3.3, 9.2], "no_hop": [1, 1, 1], "word_hop": [1.5, 1.4, 1.9]}
    histories = {
        ModelSpec("lstm", 300, Variant(name, None, seed)): [
            HistoryRow(1, x, 0, offset + 8 - x / 100) for x in (100, 150, 500)
        ]
        for name, own in offsets.items()
        for seed, offset in enumerate(own)
    }
    points = pd.DataFrame({"perturbation": ["no_hop", "word_hop"], "control": "no_hop"})
    losses = with_controls(history_table("xx", histories), points)
    assert areas(losses)["auc"].tolist() == pytest.approx([5 + offset for own in offsets.values() for offset in own])
    means = mean_areas(areas(losses)).set_index("perturbation")
    curves = learning_curves(losses).set_index("perturbation")
    for name, control in ("reverse", "original"), ("word_hop", "no_hop"):
        expected = stats.ttest_rel(offsets[name], offsets[control]).confidence_interval()
        assert means.loc[name, ["auc_delta_low", "auc_delta_high"]].tolist() == pytest.approx(expected)
        assert curves.loc[name, ["delta_low", "delta_high"]].to_numpy() == pytest.approx(np.tile(expected, (3, 1)))


@pytest.mark.slow
def test_a_curve_has_the_history_of_the_model_that_train_gives(tmp_path):
    text, split = {"en": sample_lines("en", 150)}, (100, 20, 20)
    with pytest.warns(UserWarning, match="A trigram beats"):
        rows = glotlab.curve(text, perturbation="marked_reverse", split=split, **SMALL)
    history = glotlab.train(text, perturbation="marked_reverse", split=split, **SMALL).history
    curve = pd.DataFrame(rows.attrs["learning"]).query("perturbation == 'marked_reverse'")
    np.testing.assert_allclose(curve[["tokens", "validation_loss"]], history[["tokens", "validation_loss"]])
    auc = rows.set_index("perturbation")["auc"]
    assert auc["marked_reverse"] == pytest.approx(
        np.trapezoid(history["validation_loss"], history["tokens"]) / np.ptp(history["tokens"])
    )
    assert rows["auc_delta"].iloc[-1] == pytest.approx(auc["marked_reverse"] - auc["no_reverse"])
    assert len(pd.concat([rows, rows.copy()])) == 2 * len(rows)


@pytest.mark.slow
def test_the_command_draws_the_curves(tmp_path):
    path = saved(tmp_path, "\n".join(sample_lines("en", 150)))
    with pytest.raises(InputError, match="Give --learner transformer"):
        run("curve", path, "--plot-learning", tmp_path / "curves.svg")
    options = "--learner", "transformer", "--vocab-size", 300, "--set", "epochs=1", "--perturbation", "marked_reverse"
    table, _ = run("curve", path, *options, "--repeats", 2, "--plot-learning", tmp_path / "curves.svg")
    assert table[-1].split()[:2] == ["text", "marked_reverse"]
    assert table[-6].split()[2:] == ["AUC", "minus", "the", "control's", "95%", "interval"]
    printed, _ = run("curve", path, *options, "--json")
    assert all(row["auc"] > 0 and len(row["learning"]) > 1 for row in json.loads("".join(printed)))
    assert "no reverse (control)" in (tmp_path / "curves.svg").read_text()
