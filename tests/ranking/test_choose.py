"""`glotlab choose` and `glotlab.choose`."""

import itertools
import json

import numpy as np
import pandas as pd
import pytest

import glotlab
from glotlab.cli.main import app
from glotlab.ranking import choice
from glotlab.ranking.choice import best_set
from score_tables import related_table

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def total(losses, rows):
    return losses[list(rows)].min(axis=0).sum()


@pytest.mark.parametrize("seed", range(8))
def test_the_best_set_is_that_of_brute_force_and_no_swap_improves_the_searched_one(seed, monkeypatch):
    losses, count = np.random.default_rng(seed).random((9, 12)), 1 + seed % 4
    chosen, is_optimal = best_set(losses, count)
    assert is_optimal
    assert total(losses, chosen) == min(total(losses, rows) for rows in itertools.combinations(range(9), count))

    monkeypatch.setattr(choice, "MAX_COMPARISONS", 0)
    searched, is_optimal = best_set(losses, count)
    assert (is_optimal, len(set(searched))) == (False, count)
    swaps = [{*searched, new} - {old} for old in searched for new in set(range(9)) - set(searched)]
    assert total(losses, searched) <= min(total(losses, rows) for rows in swaps)


def test_each_family_gets_a_source_and_the_scores_are_those_of_rank():
    chosen = glotlab.choose(["Faroese", "da", "ne", "hi", "fao"], 2)
    assert sorted(chosen["serves"]) == [["fo", "da"], ["ne", "hi"]]
    for row in chosen.attrs["targets"]:
        ranked = glotlab.rank(row["code"], top=None, add=list(chosen["code"])).set_index("code")["score"]
        assert row["score"] == pytest.approx(ranked[chosen["code"]].max())
        assert row["loss"] == pytest.approx(ranked.max() - row["score"])


def test_a_compromise_beats_each_targets_favourite_in_either_direction():
    scores = {"es": {"pt": 9, "fi": 0, "en": 7}, "et": {"pt": 0, "fi": 9, "en": 7}}
    pairs = pd.DataFrame(scores).stack().rename_axis(["source", "target"]).reset_index(name="score")
    assert glotlab.choose(["es", "et"], 1, matrix=pairs)["code"].tolist() == ["en"]
    losses = pairs.assign(score=-pairs["score"])
    assert set(glotlab.choose(["es", "et"], 2, matrix=losses, lower_is_better=True)["code"]) == {"pt", "fi"}


def test_a_target_that_the_table_lacks_serves_another_and_its_own_data_counts_only_if_told_to():
    assert "awa" not in set(glotlab.rank("bho", top=None)["code"])
    chosen = glotlab.choose(["bho", "awa"], 2, family="Bihari")
    assert chosen.set_index("code")["serves"]["bho"] == ["awa"]
    assert "own_data=True" in " ".join(chosen.attrs["guidance"])

    pairs = related_table().pairs
    own = glotlab.choose(["es", "pt", "ru"], 2, matrix=pairs, own_data=True)
    assert sorted(own["serves"]) == [["es", "pt"], ["ru"]]
    for row in own.attrs["targets"]:
        assert (row["basis"] == "own data") == (row["source"] == row["code"]) == np.isnan(row["score"])
    assert set(glotlab.choose(["es", "ru"], 2, matrix=pairs, own_data=True, only="es,uk,de")["code"]) == {"es", "uk"}


def test_a_target_that_the_best_mean_serves_poorly_is_named():
    scores = {"es": {"pt": 9, "en": 1, "fi": 0}, "it": {"pt": 9, "en": 1, "fi": 0}, "et": {"pt": 0, "en": 1, "fi": 9}}
    pairs = pd.DataFrame(scores).stack().rename_axis(["source", "target"]).reset_index(name="score")
    one, two = (" ".join(glotlab.choose(scores, count, matrix=pairs).attrs["guidance"]) for count in (1, 2))
    assert ("leaves Estonian with a source" in one, "leaves" in two) == (True, False)
    close = glotlab.choose(["Faroese", "Danish", "Swedish"], 1, only="no,is")
    assert "leaves" not in " ".join(close.attrs["guidance"])


def test_each_warning_of_rank_is_kept():
    ranked, chosen = glotlab.rank("Navajo"), glotlab.choose(["Navajo", "Faroese"], 2)
    assert set(ranked.attrs["notes"]) <= set(chosen.attrs["notes"]) != set()
    assert set(ranked.attrs["guidance"][1:]) <= set(chosen.attrs["guidance"])


def test_a_target_may_serve_another_but_never_itself():
    pairs = related_table().pairs
    assert glotlab.choose(["es", "pt"], 1, matrix=pairs)["code"].tolist() == ["it"]
    both = glotlab.choose(["es", "pt"], 2, matrix=pairs).set_index("code")["serves"]
    assert both.to_dict() == {"es": ["pt"], "pt": ["es"]}
    with pytest.raises(glotlab.InputError, match="cannot be its own source"):
        glotlab.choose(["es", "pt"], 1, matrix=pairs, only=["es", "pt"])


@pytest.mark.parametrize(
    ("targets", "count", "message"),
    [([], 1, "targets is empty"), ("fo", 0, "count is 0"), ("fo", True, "count is True"), ("eu", 39, "38 candidates")],
)
def test_bad_input_is_refused(targets, count, message):
    with pytest.raises(glotlab.InputError, match=message):
        glotlab.choose(targets, count)


def test_the_command_says_which_source_serves_which_target(capsys):
    app(["choose", "fo", "ne", "--count", "3"], standalone_mode=False)
    printed = capsys.readouterr().out
    assert ["Icelandic", "(is)", "Faroese", "(fo)"] in [line.split()[:4] for line in printed.splitlines()]
    assert "Fewer sources would do" in printed
    app(["choose", "fo,ne", "--count", "2", "--json"], standalone_mode=False)
    sources = json.loads(capsys.readouterr().out)["sources"]
    assert {row["code"]: row["serves"] for row in sources} == {"is": ["fo"], "hi": ["ne"]}
