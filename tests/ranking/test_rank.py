"""`glotlab rank` and `glotlab.rank`."""

import json
import sqlite3
import subprocess
import sys
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

import glotlab
from glotlab.cli.main import app, main
from glotlab.languages.names import Language, Resolved, resolve
from glotlab.ranking import relative_model
from glotlab.ranking.candidates import close_relatives
from glotlab.ranking.training_scores import ModelScale
from glotlab.ranking.uncertainty import source_groups
from score_tables import CODES, advise, noise_table, odd_tables, related_table, table_of
from support import glotlab as command

pytestmark = [pytest.mark.filterwarnings("ignore::UserWarning"), pytest.mark.usefixtures("one_thread")]


def loaded_by(code):
    script = f"import sys\ntry:\n    {code}\nfinally:\n    print(*sys.modules, file=sys.stderr)"
    return set(
        subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stderr.split()
    )


@pytest.mark.slow
def test_nothing_slow_is_imported():
    assert not loaded_by("from glotlab.cli.main import app; app(['--help'])") & {"numpy", "pydantic", "ruamel.yaml"}
    slow = {"sklearn", "scipy", "numba", "torch", "lightgbm"}
    assert not loaded_by("from glotlab.cli.main import app; app(['rank', 'pl'])") & slow


def test_atlas_measurements_are_given_as_printed_and_its_estimates_only_beside_ours():
    ranked = glotlab.rank("Chinese", top=None, add="yue").set_index("code")
    assert len(ranked) == 38
    assert ranked["score"].is_monotonic_decreasing
    assert ranked["basis"].value_counts().to_dict() == {"estimated": 29, "measured": 8, "predicted": 1}
    assert ranked.loc["en", ["score", "low", "high"]].tolist() == pytest.approx([-1, -1.05, -0.95])  # row zh
    assert (ranked.loc["yo", "origin"], ranked.attrs["published"]["yo"]) == ("ATLAS", {"ATLAS": -0.5})
    assert ranked.loc["yo", "score"] < ranked.loc["ko", "score"]  # which ATLAS's forest puts level
    assert "bilingual pretraining" in ranked.attrs["scope"]
    assert "measured only 72 pairs" in ranked.attrs["rests_on"]


@pytest.mark.parametrize(
    ("target", "relatives"),
    {
        "ug": "uz kk",
        "ne": "hi mr",
        "zu": "xh",
        "bho": "hi",
        "se": "fi",
        "hi": "ur mr",
        "am": "ar he",
        "mt": "ar",
        "ceb": "fil",
    }.items(),
)
def test_close_relatives_come_first_and_distance_is_never_a_reason(target, relatives):
    ranked = glotlab.rank(target, top=None)
    assert set(relatives.split()) <= set(ranked["code"][:5])
    assert not ranked["reasons"].str.contains("unrelated|farther|distant|another script").any()


@pytest.mark.parametrize(("target", "relative"), {"fo": "is", "ne": "hi", "ti": "am", "zu": "xh"}.items())
def test_a_close_relative_is_ranked_as_a_new_source_or_else_named_until_it_is_added(target, relative):
    ranked = glotlab.rank(target)
    assert (*ranked.loc[0, ["code", "new_source"]], ranked.attrs["relatives"]) == (relative, True, [])
    for options in {"only": "de,fr"}, {"matrix": related_table(CODES[:3]).pairs}:
        own = glotlab.rank(target, top=None, **options)
        assert relative not in set(own["code"])
        assert relative in (named := [one["code"] for one in own.attrs["relatives"]])
        assert glotlab.rank(target, add=named, **options).attrs["relatives"][:1] != own.attrs["relatives"][:1]


@pytest.mark.parametrize(("target", "poorer"), {"zu": "tum", "am": "ti", "ht": "rm", "de": "lb", "om": "aa"}.items())
def test_a_relative_with_little_data_is_no_candidate(target, poorer):
    assert poorer not in {one.code for one in close_relatives(resolve(target).language)}


@pytest.mark.parametrize("target", ["sq", "eu", "eo", "ase"])
def test_a_language_with_no_close_relative_gets_none(target):
    assert close_relatives(resolve(target).language) == []


@pytest.mark.parametrize(
    ("options", "codes"),
    [
        ({"family": "slavic"}, "ru uk hr"),
        ({"family": "Turkic, Afroasiatic", "add": "fi"}, "tr kk ar he fi"),
        ({"family": "Bantu"}, "sw"),
        ({"region": "Africa"}, "sw yo af"),
        ({"region": ["africa", "East Asia"], "family": ["Germanic", "Japonic"]}, "af ja"),
        ({"region": "Europe", "only": "de,hi"}, "de"),
    ],
)
def test_a_family_or_a_region_narrows_the_candidates_and_changes_no_score(options, codes):
    everything = glotlab.rank("eu", top=None, add="fi,hi").set_index("code")["score"]
    found = glotlab.rank("eu", top=None, **options).set_index("code")["score"]
    assert found.to_dict() == pytest.approx(everything[codes.split()].to_dict())


def test_the_guidance_is_in_the_words_of_the_interface_and_fits_the_scores(capsys):
    in_python = " ".join(glotlab.rank("ne", only="mr,fr").attrs["guidance"])
    assert [words in in_python for words in ("Every score is below 0", 'add="hi', "task=", "sentiment")] == [True] * 4
    app(["rank", "ceb"], standalone_mode=False)
    printed = " ".join(capsys.readouterr().out.split())
    assert [words in printed for words in ("Every score is below 0", "new source:", "--task")] == [False, True, True]


@pytest.mark.parametrize("lower_is_better", [False, True])
def test_positive_skewed_scores_get_the_advice_of_their_logs(lower_is_better):
    logs = related_table().pairs
    pilots = pd.DataFrame({"source": ["es"], "target": "ca", "score": [9.0]})
    for target, runs in ("es", None), ("ca", None), ("ca", pilots):
        plain = {"matrix": logs, "pilots": runs}
        skewed = {
            name: None if rows is None else rows.assign(score=np.exp(rows["score"])) for name, rows in plain.items()
        }
        expected, found = (glotlab.rank(target, lower_is_better=lower_is_better, **own) for own in (plain, skewed))
        np.testing.assert_allclose(found[["score", "low", "high"]], np.exp(expected[["score", "low", "high"]]))
        assert ["log scale" in one.attrs["scope"] for one in (expected, found)] == [False, True]
    with pytest.raises(glotlab.InputError, match="a pilot scores 0"):
        glotlab.rank("ca", matrix=skewed["matrix"], pilots=pilots.assign(score=0))


def test_a_measured_score_comes_back_from_the_log_scale_to_the_last_digit():
    scores = np.random.default_rng(0).lognormal(3, 2, 1000).round(4)
    for scale in ModelScale(1, is_log=True), ModelScale(-1, is_log=True):
        np.testing.assert_array_equal(scale.to_user(scale.to_model(scores)), scores)


def test_routine_notes_share_a_line_and_each_warning_has_its_own(tmp_path, capsys):
    pairs = related_table(CODES[:6]).pairs
    pd.concat([pairs, pairs[:1], pairs[:1].assign(source="es")]).to_csv(path := tmp_path / "scores.csv", index=False)
    app(["rank", "Navajo", "--matrix", str(path)], standalone_mode=False)
    lines = capsys.readouterr().err.splitlines()
    assert [line.partition(":")[0] for line in lines] == ["note"] + ["warning"] * (len(lines) - 1)
    assert any("far from every target" in line for line in lines[1:])
    assert "given again" in lines[0]
    assert "with itself" in lines[0]


def test_a_data_frame_gives_what_its_file_gives(tmp_path):
    (pairs := related_table().pairs).to_csv(tmp_path / "scores.csv", index=False)
    pd.testing.assert_frame_equal(glotlab.rank("ca", matrix=pairs), glotlab.rank("ca", matrix=tmp_path / "scores.csv"))


def test_a_table_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(relative_model, "MAX_CELLS", 6000)
    with pytest.raises(glotlab.InputError, match="has 182 pairs, over the limit"):
        advise(related_table(), "ca")


def test_any_spelling_gives_one_answer_and_a_macrolanguage_says_so():
    expected = glotlab.rank("swh")
    for text in "SWH_latn", "swah1253":
        pd.testing.assert_frame_equal(glotlab.rank(text), expected)
    with pytest.warns(UserWarning, match="macrolanguage"):
        pd.testing.assert_frame_equal(glotlab.rank("swa"), expected)


def test_a_new_target_gets_relatives_that_grambank_lacks():
    ranked = glotlab.rank("Dutch", top=None)
    assert (~ranked["new_source"]).sum() == 38
    assert {"de", "af"} <= set(ranked["code"][:5])
    assert (ranked["basis"] == "predicted").all()
    assert (ranked["low"] < ranked["score"]).all()
    assert ranked["group"].is_monotonic_increasing
    assert 1 < (ranked["group"] == 1).sum() < 20
    assert ranked.attrs["notes"] == []


def test_choosing_candidates_changes_no_score():
    columns = ["score", "low", "high", "reasons"]
    everything = glotlab.rank("pl", top=None, add=["cs"]).set_index("code")[columns]
    some = glotlab.rank("pl", only=["German", "ru", "pl"], add=["sk", "cs"]).set_index("code")[columns]
    assert set(some.index) == {"de", "ru", "cs", "sk"}
    pd.testing.assert_frame_equal(some.drop("sk"), everything.loc[some.index.drop("sk")])


@pytest.mark.slow
def test_choosing_candidates_changes_no_score_with_pair_features(tmp_path):
    pairs = related_table().pairs
    pairs["overlap"] = pairs["score"] + np.random.default_rng(0).normal(size=len(pairs))
    pairs["size"] = pairs["target"].map(CODES.index)
    pairs["score"] = pairs["score"].mask(pairs["target"] == "fi")
    pairs.loc[0, ["overlap", "size"]] = np.nan
    pairs.to_csv(tmp_path / "scores.csv", index=False)
    options = {"matrix": tmp_path / "scores.csv", "pair_features": ["overlap", "size"], "top": None}
    expected = glotlab.rank("fi", **options).set_index("code")["score"]
    for choice in {"add": ["ja", "ko"]}, {"only": ["de", "ja", "ko"]}:
        found = glotlab.rank("fi", **options, **choice).set_index("code")["score"].drop(["ja", "ko"])
        pd.testing.assert_series_equal(found, expected[found.index])
    assert glotlab.rank("es", **options).set_index("code").loc["pt", "basis"] == "measured"


def test_a_source_joins_the_earliest_group_whose_first_is_not_significantly_better():
    rows = {"score": [9, 8, 7, 6], "margin": [0.1, 0.1, 3, 0.1], "gap": 0.5, "is_own": True}
    assert source_groups(pd.DataFrame(rows)) == [1, 2, 1, 3]
    assert source_groups(pd.DataFrame(rows).assign(is_own=False, gap=1.5)) == [1, 1, 2, 2]


def test_an_inherited_location_is_marked():
    ranked = glotlab.rank("Australian English", top=None)
    assert ranked.attrs["evidence"]["location"].endswith("inherited from English")
    assert not ranked["reasons"].str.contains(" km").any()
    assert "inherited" not in glotlab.rank("en").attrs["evidence"]["location"]


def test_sign_languages_get_no_untrue_reasons():
    reasons = "; ".join(glotlab.rank("bfi", only=["gsg", "fsl", "en"])["reasons"])
    assert [words for words in ("related", "Zxxx", "(URIEL)") if words in reasons] == []


def test_a_language_is_not_its_own_source_in_another_script():
    ranked = glotlab.rank("kaz_Latn", top=None)
    assert (ranked.attrs["target"], ranked.attrs["evidence"]["script"]) == ("kk-Latn", "Latn")
    assert "kk" not in set(ranked["code"])
    assert (ranked["basis"] == "predicted").all()


def test_it_warns_when_far_or_ill_informed_and_refuses_an_empty_profile(monkeypatch):
    assert any("far from every target" in note for note in glotlab.rank("Navajo").attrs["notes"])
    assert any("No typology" in note for note in glotlab.rank("ase").attrs["notes"])
    nowhere = Language("xx", "Nowhere", "qaa", "", "", (), None, None, None)
    monkeypatch.setattr("glotlab.scores.score_table.resolve", lambda text: Resolved(nowhere, ""))
    with pytest.raises(glotlab.InputError, match="nothing is known about Nowhere"):
        glotlab.rank("xx")


def test_noise_tells_no_sources_apart():
    noise = noise_table(1)
    assert (advise(noise, "ca").sources["group"] == 1).all()
    for target in "ca", "es":
        assert "may be chance" in " ".join(advise(noise, target).notes)
        assert advise(related_table(), target, only=["ru", "uk"]).notes == []
    assert set(advise(related_table(), "ca").sources.query("group == 1")["code"]) <= {"es", "pt", "it"}


@pytest.mark.slow
def test_intervals_cover_the_holes_of_known_targets():
    pairs = related_table().pairs
    holes = pairs.sample(frac=0.3, random_state=0)
    table = table_of(pairs.drop(holes.index))
    ranked = pd.concat(advise(table, code).sources.assign(target=code) for code in CODES)
    found = holes.merge(ranked, left_on=["source", "target"], right_on=["code", "target"], suffixes=("", "_guess"))
    assert (found["basis"] == "predicted").all()
    assert 0.8 <= found["score"].between(found["low"], found["high"]).mean() < 1


def test_lower_is_better_mirrors_the_scores(tmp_path):
    pairs = related_table().pairs
    pairs.to_csv(tmp_path / "gain.csv", index=False)
    pairs.assign(score=-pairs["score"]).to_csv(tmp_path / "loss.csv", index=False)
    for target in "ca", "es":
        gain = glotlab.rank(target, matrix=tmp_path / "gain.csv")
        loss = glotlab.rank(target, matrix=tmp_path / "loss.csv", lower_is_better=True)
        pd.testing.assert_frame_equal(loss, gain.assign(score=-gain["score"], low=-gain["high"], high=-gain["low"]))


def test_rows_without_a_score_give_a_new_targets_pair_features(tmp_path):
    pairs = related_table().pairs
    random = np.random.default_rng(0)
    pairs["size"] = random.normal(size=len(pairs))
    pairs["score"] = (pairs["size"] + random.normal(0, 0.2, len(pairs))).mask(pairs["target"] == "pl")
    pairs.to_csv(tmp_path / "scores.csv", index=False)
    options = {"matrix": tmp_path / "scores.csv", "score_column": "score", "pair_features": ["size"]}
    largest = pairs[pairs["target"] == "pl"].nlargest(2, "size")["source"]
    assert glotlab.rank("pl", **options)["code"][0] in set(largest)
    with pytest.warns(UserWarning, match="lacks pair features for 14 of the 14 pairs to predict, so none are used"):
        glotlab.rank("ca", **options)


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", odd_tables())
@pytest.mark.parametrize("target", ["es", "pt", "ca"])
def test_odd_tables(name, target):
    found = advise(table_of(odd_tables()[name]), target, add=["ja"])
    assert np.isfinite(found.sources["score"]).all()
    assert found.sources["score"].is_monotonic_decreasing
    assert target not in set(found.sources["code"])
    assert found.sources["low"].isna().any() == any("no interval" in note for note in found.notes)
    if name == "constant":
        assert (found.sources["group"] == 1).all()


@pytest.mark.slow
def test_the_command_works_outside_a_project(tmp_path):
    done = command("rank", "que", "--top", 3, "--only", "es,de", "--only", "ur", "--json", cwd=tmp_path)
    printed = json.loads(done.stdout)
    assert printed["target"] == "qu"
    assert [list(row)[:5] for row in printed["sources"]] == [["code", "name", "score", "low", "high"]] * 3
    assert "macrolanguage" in done.stderr
    assert "far from" in done.stderr
    assert "UserWarning" not in done.stderr
    assert list(tmp_path.iterdir()) == []


def test_the_text_explains_the_scores_and_what_is_known(capsys):
    app(["rank", "de", "--add", "nl"], standalone_mode=False)
    text = " ".join(capsys.readouterr().out.split())
    for words in "bilingual pretraining", "Missing: Grambank", "90% chance", "measured:", "estimated:":
        assert words in text


def test_the_best_of_a_tables_own_scores_is_not_said_to_stand_out(tmp_path, capsys):
    noise_table(1).pairs.to_csv(path := tmp_path / "noise.csv", index=False)
    app(["rank", "es", "--matrix", str(path)], standalone_mode=False)
    assert "comes first. Its score has no interval" in " ".join(capsys.readouterr().out.split())


def test_a_missing_interval_is_null(tmp_path, capsys):
    odd_tables()["one target"].to_csv(tmp_path / "one.csv", index=False)
    app(["rank", "ca", "--matrix", str(tmp_path / "one.csv"), "--json"], standalone_mode=False)
    assert json.loads(capsys.readouterr().out)["sources"][0]["low"] is None


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["rank", "Swahilli"], "Did you mean Swahili"),
        (["rank", "de", "--only", "[/x]"], "--only: '[/x]' is not a known language"),
        (["rank", "de", "--only", "de"], "no candidate but German"),
        (["rank", "de", "--matrix", "absent.csv"], "absent.csv"),
        (["rank", "de", "--matrix", "a.csv", "--matrix", "b.csv"], "--matrix is given 2 times (a.csv, b.csv)"),
        (["rank", "de", "--task", "qa"], "--task is 'qa', but must be one of pretraining, ner"),
        (["rank", "de", "--task", "ner", "--matrix", "a.csv"], "with --pilots"),
        (["rank", "de", "--task", "Continued-pretraining"], "the data set matters more than its language"),
        (["rank", "de", "--task", "ner", "--encoder", "bert"], "--encoder is 'bert', but must be one of xlmr, mbert"),
        (["rank", "de", "--task", "parsing", "--encoder", "xlmr"], "give --task with one of ner, pos, nli, topic"),
        (["rank", "de", "--family", "Slavik"], "--family is 'Slavik', but no candidate is in a group of that name"),
        (["rank", "de", "--region", "Mars"], "--region is 'Mars', but must be one of Africa, Asia"),
        (["rank", "de", "--region", "Oceania"], "there is no candidate in Oceania"),
        (["rank", "de", "--pilots", "absent.csv"], "absent.csv"),
        (["evaluate", "--lower-is-better"], "name its file"),
    ],
)
def test_bad_input_is_one_line(arguments, message, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["glotlab", *arguments])
    with pytest.raises(SystemExit) as stopped:
        main()
    assert message in stopped.value.code
    assert ("\n" in stopped.value.code, *capsys.readouterr()) == (False, "", "")


def test_one_score_a_target_gives_no_shortlist_and_a_warning():
    pairs = pd.DataFrame({"source": "en", "target": ["fo", "de", "fr", "ja"], "score": [50, 70, 55, 20]})
    with pytest.warns(UserWarning, match="order of the predictions is untested"):
        assert glotlab.rank("is", matrix=pairs, add="sv,ja").attrs["shortlist"] is None


def test_the_default_advice_claims_no_more_than_it_can_tell():
    korean = glotlab.rank("ko")
    assert {"zh", "ja"} <= set(korean["code"][: korean.attrs["shortlist"]["length"]])
    assert "cannot tell whether any helps" in " ".join(glotlab.rank("prs").attrs["guidance"])
    assert "each source probably slows" in " ".join(glotlab.rank("zh", only="en").attrs["guidance"])


def test_the_frame_can_be_saved_and_compared(tmp_path):
    ranked = glotlab.rank("de")
    assert len(ranked.drop_duplicates()) == 10
    with closing(sqlite3.connect(":memory:")) as database:
        assert ranked.to_sql("sources", database) == 10
    ranked.to_parquet(tmp_path / "sources.parquet")
    assert pd.read_parquet(tmp_path / "sources.parquet").attrs["published"] == ranked.attrs["published"]


def test_a_table_is_refused_with_the_default_task_too():
    with pytest.raises(glotlab.InputError, match="each give the table to learn from"):
        glotlab.rank("ca", task="pretraining", matrix=related_table().pairs)
