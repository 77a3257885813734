"""The user's own runs, and how many sources to try."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import glotlab
from glotlab.languages.names import resolve
from glotlab.ranking.pilots import summarise_runs
from glotlab.ranking.score_model import ScoreModel
from glotlab.ranking.uncertainty import tolerances
from glotlab.transfer.evidence import Evidence
from score_tables import CODES, related_table

pytestmark = [pytest.mark.filterwarnings("ignore::UserWarning"), pytest.mark.usefixtures("one_thread")]
MORE = ["ca", "ro", "fr", "gl", "da", "no", "is", "af", "cs", "sk", "bg", "sl", "ur", "gu", "ne", "pa", "hu", "tr"]


def pilots_of(target, **scores):
    runs = [(source, target, score) for source, own in scores.items() for score in np.atleast_1d(own)]
    return pd.DataFrame(runs, columns=["source", "target", "score"])


def ranked(target, **options):
    return glotlab.rank(target, top=None, **options).set_index("code")


@pytest.fixture(scope="module")
def held_out():
    """For each held-out target of a table with noise, its true scores, its pairs and the model that lacks it."""
    table = related_table([*CODES, *MORE], noise=0.7)
    evidence, pairs = Evidence(table.languages), table.pairs
    return [
        (test["score"].to_numpy(), test.drop(columns="score"), ScoreModel(evidence, pairs[pairs["target"] != code]))
        for code, test in pairs.groupby("target")
    ]


@pytest.mark.slow
@pytest.mark.parametrize("count", [1, 2, 5])
def test_top_picks_as_pilots_lower_the_error_and_keep_the_coverage(held_out, count):
    before, after, covered = [], [], []
    for truth, pairs, model in held_out:
        expected = model.prior(pairs).score
        hidden = expected < np.sort(expected)[-count]
        forecast = model.forecast_pilots(
            pairs, model.forecast(pairs), np.where(hidden, np.nan, truth), np.zeros(len(truth)), True
        )
        before += list((truth - expected)[hidden])
        after += list((truth - forecast.distribution.mean)[hidden])
        covered += list((np.abs(truth - forecast.distribution.mean) <= forecast.margin)[hidden])
    assert np.mean(np.square(after)) < np.mean(np.square(before))
    assert 0.85 <= np.mean(covered) <= 0.95


@pytest.mark.slow
def test_the_shortlist_has_a_near_best_source_nine_times_in_ten_and_is_short(held_out):
    lengths, found = [], []
    for truth, pairs, model in held_out:
        forecast = model.forecast(pairs)
        order = np.argsort(-forecast.distribution.mean)
        lengths.append(forecast.shortlist(order).length)
        found.append(truth[order[: lengths[-1]]].max() >= truth.max() - tolerances(truth[None])[0])
    assert np.mean(found) >= 0.84
    assert np.median(lengths) <= 4 < max(lengths)  # a target with no close relative needs more


def test_seeds_are_averaged_and_their_variance_is_pooled():
    sources = summarise_runs(pilots_of("ca", es=[1, 2, 3], pt=[5, 7], it=9))
    assert sources.loc[["es", "pt", "it"], "score"].tolist() == [2, 6, 9]
    assert sources.loc[["es", "pt", "it"], "variance"].tolist() == pytest.approx([4 / 9, 4 / 6, 4 / 3])


def test_pilots_in_a_file_or_in_the_table_give_the_same_advice(tmp_path):
    pairs, pilots = related_table().pairs, pilots_of("ca", es=13, pt=11.5, it=9)
    pilots.assign(source=["Spanish", "por", "it"], target="Catalan").to_csv(tmp_path / "pilots.csv", index=False)
    apart = ranked("ca", matrix=pairs, pilots=tmp_path / "pilots.csv")
    together = ranked("ca", matrix=pd.concat([pairs, pilots]))
    pd.testing.assert_frame_equal(apart.drop(columns="origin"), together.drop(columns="origin"))
    assert apart.loc["es", ["score", "basis", "origin"]].tolist() == [13, "measured", "your pilot"]


def test_repeated_seeds_get_an_interval_and_a_piloted_source_is_a_candidate():
    found = ranked("fo", pilots=pilots_of("fo", no=[0.1, 0.2, 0.3], **{"is": 0.5}))
    low, high = stats.t.interval(0.9, 2, 0.2, stats.sem([0.1, 0.2, 0.3]))
    assert found.loc["no", ["low", "score", "high"]].tolist() == pytest.approx([low, 0.2, high], rel=1e-4)
    assert (found.index[0], found.loc["no", "origin"]) == ("is", "your pilot, 3 runs")
    assert found.attrs["guidance"][0].startswith("Your pilots already give a 90% chance")
    assert "is" not in [relative["code"] for relative in found.attrs["relatives"]]


def test_a_table_is_kept_beside_pilots_that_agree_and_shifted_by_those_that_do_not():
    pairs = related_table().pairs
    own = pairs[pairs["target"] == "es"].set_index("source")["score"]
    agreeing = ranked("es", matrix=pairs, pilots=pilots_of("es", pt=own["pt"]))
    assert agreeing["score"].to_dict() == pytest.approx(own.to_dict())
    lower = ranked("es", matrix=pairs, pilots=pilots_of("es", pt=own["pt"] - 2, fi=own["fi"] - 2))
    assert (lower["score"] - own).mean() == pytest.approx(-2, abs=0.5)
    assert lower["basis"].value_counts().to_dict() == {"predicted": 11, "measured": 2}


def test_lower_is_better_mirrors_the_pilots_too():
    pairs, pilots = related_table().pairs, pilots_of("ca", es=[12, 13], fi=0)
    gain = ranked("ca", matrix=pairs, pilots=pilots)
    mirrored = {name: frame.assign(score=-frame["score"]) for name, frame in (("matrix", pairs), ("pilots", pilots))}
    loss = ranked("ca", lower_is_better=True, **mirrored)
    pd.testing.assert_frame_equal(loss, gain.assign(score=-gain["score"], low=-gain["high"], high=-gain["low"]))


def test_pilots_on_another_scale_are_warned_of_and_give_no_interval():
    with pytest.warns(UserWarning, match="on another scale"):
        found = ranked("fo", pilots=pilots_of("fo", no=80, sv=78, de=70), only="no,sv,de,en,fr,zh")
    assert found.index[0] == "no"
    assert found["score"].between(20, 81).all()
    assert found.query("basis == 'predicted'")["low"].isna().all()
    with pytest.raises(glotlab.InputError, match="cannot be weighed against other targets"):
        glotlab.choose(["fo", "ne"], 1, pilots=pilots_of("fo", no=80))


def test_pilots_of_other_targets_are_named_and_never_used():
    with pytest.raises(glotlab.InputError, match=f"no pilot has {resolve('fo').language.name} .* targets are da"):
        glotlab.rank("fo", pilots=pilots_of("da", no=0.1))
    own = pilots_of("fo", no=0.1)
    both = ranked("fo", pilots=pd.concat([own, pilots_of("da", sv=9)]))
    pd.testing.assert_frame_equal(both, ranked("fo", pilots=own))
    assert "Left out the pilots of other targets (da)." in both.attrs["notes"]


@pytest.mark.parametrize("target", ["es", "ca"])
def test_swapping_the_first_two_sources_does_not_reverse_the_others(target):
    pairs = related_table(noise=0.05).pairs
    pairs["score"] *= pairs["target"].map(lambda code: 1 + CODES.index(code) % 4)  # targets differ in their stretch
    before = ranked(target, matrix=pairs)["score"]
    swapped = {before.index[0]: before.iloc[1] - 3, before.index[1]: before.iloc[0] + 3}
    after = ranked(target, matrix=pairs, pilots=pilots_of(target, **swapped))["score"]
    assert before[2:].corr(after) > 0.5


@pytest.mark.parametrize(("table", "runs", "units"), [(1, 0.01, "shares"), (0.01, 1, "percentages")])
def test_shares_and_percentages_are_told_apart_in_the_users_own_table(table, runs, units):
    pairs = related_table().pairs.eval("score = 40 + 3 * score")
    expected = ranked("ca", matrix=pairs, pilots=pilots_of("ca", es=75))
    pairs["score"] *= table
    with pytest.warns(UserWarning, match=f"read as {units}"):
        found = ranked("ca", matrix=pairs, pilots=pilots_of("ca", es=75 * runs))
    np.testing.assert_allclose(found[["score", "low", "high"]], runs * expected[["score", "low", "high"]], rtol=1e-6)
    with pytest.raises(glotlab.InputError, match=r"mix shares \(0.7\) and percentages \(55\)"):
        ranked("ca", matrix=pairs, pilots=pilots_of("ca", es=0.7, pt=55))


def test_a_rounded_copy_of_a_tables_score_does_not_contradict_it():
    pairs = related_table().pairs
    own = pairs[pairs["target"] == "es"].set_index("source")["score"]
    found = ranked("es", matrix=pairs, pilots=pilots_of("es", pt=own["pt"].round(1)))
    assert (found["basis"] == "measured").all()
    assert found["score"].drop("pt").to_dict() == pytest.approx(own.drop("pt").to_dict())
