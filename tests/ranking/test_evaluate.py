"""`glotlab evaluate` and `glotlab.evaluate`."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import lightgbm
import numpy as np
import pandas as pd
import pytest
from scipy.stats import rankdata
from sklearn.linear_model import LinearRegression
from sklearn.metrics import r2_score

import glotlab
from glotlab.cli.main import app
from glotlab.errors import InputError
from glotlab.languages.typology import packaged_grambank
from glotlab.pipeline import progress
from glotlab.pipeline.presets import Preset
from glotlab.pipeline.results import read_findings
from glotlab.ranking import cross_validation
from glotlab.ranking.baselines import LangRank, langrank_design
from glotlab.ranking.cross_validation import DEFAULT_NAME, MEASURES, compared_models, cross_validate
from glotlab.scores.matrix import atlas_24, estimates_note
from glotlab.transfer.evaluation import predict_held_out
from glotlab.transfer.evidence import Evidence
from glotlab.transfer.measures import quality_intervals, rho_intervals, target_quality
from glotlab.transfer.protocols import LeaveOneTargetOut
from loopback import run_stage
from score_tables import CODES, noise_table, odd_tables, related_table, table_of
from support import INLINE, packaged_study, params_of, study_of

pytestmark = pytest.mark.usefixtures("one_thread")
BASELINES = ["paper_forest", "no_features", "langrank_uriel", "langrank_features", "fusion"]
NO_CHOICE = ["one pair", "one target", "one source", "constant"]


def compared(table, *names):
    with ThreadPoolExecutor(1) as pool:
        return cross_validate(table, pool, names=names)


@pytest.fixture(scope="module")
def related():
    return compared(related_table())


def test_it_finds_a_planted_effect_and_its_intervals_cover(related):
    assert related.differences.set_index("model").loc["no_features", "ndcg3_low"] > 0.1
    assert 0.85 <= related.intervals["coverage"] <= 0.97
    assert related.intervals["told_apart_correctly"] > 0.9


@pytest.mark.slow
def test_permuted_scores_show_no_skill():
    """Folds share their sources, so one permutation can look good by chance. Several cannot."""
    table, random = related_table(), np.random.default_rng(0)
    evidence, found = Evidence(table.languages), []
    for _ in range(6):
        pairs = table.pairs.assign(score=random.permutation(table.pairs["score"]))
        rows = predict_held_out({0: compared_models(evidence, pairs)[DEFAULT_NAME]}, INLINE)[0]
        found.append([target_quality(rows)["spearman"].mean(), r2_score(rows["score"], rows["predicted"])])
    spearman, r2 = np.mean(found, axis=0)
    assert abs(spearman) < 0.1
    assert r2 < 0


@pytest.mark.slow
def test_a_lead_on_pure_noise_comes_with_a_warning(related):
    found = compared(noise_table(0), DEFAULT_NAME, "no_features")
    assert found.differences.set_index("model").loc["no_features", "rho_low"] > 0
    assert ["Spearman is not above" in found.notes[0], "ρ is not above" in found.notes[1]] == [True, True]
    assert related.notes == []


def test_a_language_is_hidden_in_every_script():
    table = related_table(["zh", "zh-Hant", "en", "de", "ja"])
    groups = table.pairs[["source", "target"]].to_numpy(str)
    folds = list(LeaveOneTargetOut().split(None, None, groups))
    assert [sorted(set(groups[test, 1])) for _, test in folds if groups[test[0], 1][:2] == "zh"] == [["zh", "zh-Hant"]]
    for train, test in folds:
        assert not {code[:2] for code in groups[train].flat} & {code[:2] for code in groups[test, 1]}
    found = compared(table)
    assert found.summary()["pairs"] == len(table.pairs) - 2
    assert "two scripts (2) are not tested" in " ".join(found.notes)
    assert "one script held out at a time" in " ".join(found.notes)


@pytest.mark.slow
def test_pair_features_may_have_gaps():
    pairs = related_table(CODES[:5]).pairs
    found = compared(table_of(pairs.assign(size=pd.Series([1.0, 3, 2])), ("size",)))
    assert np.isfinite(found.predictions["predicted"]).all()


def test_atlas_says_how_many_scores_are_estimates():
    table = atlas_24()
    trained = table.pairs.query("measured")["source"].nunique()
    assert estimates_note(table).startswith(f"{552 - trained * (trained - 1)} of these 552 scores")


def test_every_figure_follows_from_the_predictions(related):
    models = related.models.set_index("model")
    for name, rows in related.predictions.groupby("model"):
        assert len(rows) == len(CODES) * (len(CODES) - 1)
        pooled = [rows["score"].corr(rows["predicted"]), r2_score(rows["score"], rows["predicted"])]
        assert models.loc[name, MEASURES].tolist() == pytest.approx([*pooled, *target_quality(rows).mean()])
    own = related.predictions.query("model == @DEFAULT_NAME")
    covered = own["score"].between(own["low"], own["high"]).groupby(own["target"]).mean()
    assert related.targets.set_index("target")["coverage"].to_dict() == covered.to_dict()
    assert related.intervals["width"] == pytest.approx((own["high"] - own["low"]).mean())


def test_intervals_of_differences_are_paired(related):
    by_model = {name: target_quality(rows)["ndcg3"] for name, rows in related.predictions.groupby("model")}
    leads = (by_model[DEFAULT_NAME] - by_model["langrank_uriel"]).to_numpy()
    means = np.random.default_rng(0).choice(leads, (20_000, len(leads))).mean(axis=1)
    found = related.differences.set_index("model").loc["langrank_uriel", ["ndcg3_low", "ndcg3_high"]]
    assert found.tolist() == pytest.approx(np.quantile(means, [0.025, 0.975]), abs=0.1 * np.ptp(found))


@pytest.mark.slow
def test_lower_is_better_mirrors_the_results_and_the_order_of_rows_does_not_matter(related):
    pairs = related_table().pairs.sample(frac=1, random_state=0)
    mirrored = compared(table_of(pairs.assign(score=-pairs["score"]), lower_is_better=True))
    pd.testing.assert_frame_equal(mirrored.models, related.models)
    pd.testing.assert_series_equal(mirrored.predictions["low"], -related.predictions["high"], check_names=False)


def test_the_baseline_orders_sources_as_langranks_own_call_does():
    table = related_table()
    pairs = table.pairs.sort_values("target", ignore_index=True)
    train, test = pairs[pairs["target"] != "de"], pairs[pairs["target"] == "de"]
    design = langrank_design(Evidence(table.languages), pairs)
    ours = LangRank().fit(design[train.index], train["score"].to_numpy()).predict(design[test.index])
    labels = train.groupby("target")["score"].transform(lambda own: np.maximum(own.argsort().argsort() - 2, 0))
    theirs = lightgbm.LGBMRanker(num_leaves=16, n_estimators=100, min_child_samples=5, verbose=-1, n_jobs=1)
    theirs.fit(design[train.index, 1:], labels, group=[13] * 13)
    assert design.shape[1] == 1 + 6
    assert np.corrcoef(ours, theirs.booster_.predict(design[test.index, 1:]))[0, 1] == pytest.approx(1)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", NO_CHOICE)
def test_a_table_with_no_choice_is_refused(name):
    with pytest.raises(InputError, match="at least 3 targets whose sources differ"):
        compared(table_of(odd_tables()[name]))


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", [name for name in odd_tables() if name not in NO_CHOICE])
def test_odd_tables(name):
    found = compared(table_of(odd_tables()[name]))
    assert np.isfinite(found.predictions["predicted"]).all()
    assert found.models["ndcg3"].between(0, 1 + 1e-9).all()
    if name in ("tiny units", "far from zero"):
        assert found.models["ndcg3"][0] > 0.85


@pytest.mark.slow
def test_the_command_and_the_call_agree_and_pair_features_bring_their_own_baseline(tmp_path, capsys):
    pairs = related_table(CODES[:6]).pairs
    pairs.assign(size=np.arange(len(pairs)) % 7).to_csv(tmp_path / "[b]s.csv", index=False)
    options = ["--score", "score", "--pair-feature", "size", "--json"]
    app(["evaluate", str(tmp_path / "[b]s.csv"), *options], standalone_mode=False)
    output = capsys.readouterr()
    printed = json.loads(output.out)
    assert (printed["pairs"], printed["default"]) == (30, DEFAULT_NAME)
    assert list(printed["models"])[1:] == BASELINES
    assert "only 6 targets" in output.err
    with pytest.warns(UserWarning, match="only 6 targets|are read from"):
        models = glotlab.evaluate(
            tmp_path / "[b]s.csv", score_column="score", pair_features="size", models=DEFAULT_NAME
        )
    assert models.loc[DEFAULT_NAME].to_dict() == pytest.approx(printed["models"][DEFAULT_NAME])


@pytest.mark.slow
def test_the_text_shows_every_model_and_target(tmp_path, capsys):
    related_table(CODES[:5]).pairs.to_csv(tmp_path / "[b]s.csv", index=False)
    app(["evaluate", str(tmp_path / "[b]s.csv")], standalone_mode=False)
    text = capsys.readouterr().out
    assert "[b]s.csv: 20 pairs, 5 targets held out in turn. Higher scores are taken as better" in " ".join(text.split())
    assert max(len(line) for line in text.splitlines() if "[b]s.csv" not in line) <= 100
    assert {DEFAULT_NAME, "no_features", *CODES[:5]} <= {line.split()[0] for line in text.splitlines() if line}


@pytest.mark.slow
def test_atlas_24():
    with pytest.warns(UserWarning, match="ATLAS's own estimates|not shown to predict") as warned:
        models = glotlab.evaluate()
    assert "ATLAS's own estimates" in str(warned[0].message)
    assert models.loc["langrank_uriel", "ndcg3"] == pytest.approx(0.387, abs=0.03)
    assert models.attrs["pairs"] == 552
    assert models.loc["no_features", "ndcg3"] == pytest.approx(0.31, abs=0.005)
    study = packaged_study()  # the reference is for a typical seed, and one seed's figure may be 0.04 off
    forests = {seed: study.forest(study.features, random_state=seed) for seed in range(42, 46)}
    ndcg = [
        target_quality(rows.query("new_target"))["ndcg3"].mean() for rows in predict_held_out(forests, INLINE).values()
    ]
    assert models.loc["paper_forest", "ndcg3"] == pytest.approx(ndcg[0])
    assert np.mean(ndcg) == pytest.approx(0.52, abs=0.04)
    assert models.loc[DEFAULT_NAME, "ndcg3"] > models.loc["langrank_uriel", "ndcg3"]
    assert 0.85 <= models.attrs["intervals"]["coverage"] <= 0.95


@pytest.mark.slow
def test_the_stage_has_the_studys_orientation_and_the_studys_forest(tmp_path, monkeypatch):
    params = params_of(Preset.sample)
    params["matrix"]["orientation"] = "paper"
    params["forest"] |= {"trees": 5, "seed": 7}
    run_stage("evaluate", tmp_path, monkeypatch, **params)
    found = read_findings("data/evaluate").tables

    study = study_of({"grambank": packaged_grambank()}, "paper")
    study = replace(study, config=replace(study.config, trees=5, seed=7))
    tuned = predict_held_out({"tuned": study.forest(study.features)}, INLINE)
    columns = ["source", "target", "score", "predicted"]
    expected = tuned["tuned"].query("new_target").sort_values(["target", "source"], ignore_index=True)[columns]
    own = found["predictions"].query("model == 'paper_forest'").reset_index(drop=True)[columns]
    pd.testing.assert_frame_equal(own, expected, atol=1e-9)

    figures = found["models"].set_index("model").loc["paper_forest"]
    rho = rho_intervals(tuned, [], 2000, 7).query("view == 'new_target' and resampled == 'target'").iloc[0]
    ndcg = quality_intervals(tuned, 2000, 7)["ranking"].query("quality == 'ndcg3'").iloc[0]
    assert figures[["rho", "rho_low", "rho_high"]].tolist() == pytest.approx(rho[["rho", "low", "high"]].tolist())
    assert figures[["ndcg3", "ndcg3_low", "ndcg3_high"]].tolist() == pytest.approx(
        ndcg[["mean", "low", "high"]].tolist()
    )


def test_a_table_with_one_language_in_every_pair_is_refused():
    pairs = related_table(["zh", "zh-Hant", "en", "de", "ja"]).pairs
    with pytest.raises(InputError, match="every pair has zh at one end"):
        compared(table_of(pairs[pairs["source"].str.startswith("zh") | (pairs["target"] == "zh")]))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*macrolanguage")
def test_it_beats_the_baselines_on_langranks_parsing_table(reference_data):
    columns = {"source_column": "Transfer lang", "target_column": "Target lang", "score_column": "Accuracy"}
    models = glotlab.evaluate(reference_data / "matrices/langrank-parsing.csv", **columns)
    assert all(lead["ndcg3_low"] > 0 for name, lead in models.attrs["differences"].items() if name != "fusion")
    assert models.attrs["differences"]["fusion"]["ndcg3"] > 0
    assert 0.85 <= models.attrs["intervals"]["coverage"] <= 0.95


def test_the_fusion_is_the_mean_percentile_on_the_scale_of_the_training_scores(related):
    table = related_table()
    evidence, pairs = Evidence(table.languages), table.pairs
    for target, own in pairs.groupby("target"):
        places = evidence.codes.get_indexer(own["source"]), evidence.codes.get_loc(target)
        values = np.array([between[places] for between in evidence.similarities.values()]).round(12)
        known = np.maximum(np.isfinite(values).sum(axis=1, keepdims=True), 1)
        percentiles = (rankdata(values, axis=1, nan_policy="omit") - 0.5) / known
        pairs.loc[own.index, "fusion"] = np.nan_to_num(percentiles, nan=0.5).mean(axis=0)
    train, test = pairs.query("source != 'fi' and target != 'fi'"), pairs.query("target == 'fi'").sort_values("source")
    centred = train[["fusion", "score"]] - train.groupby("target")[["fusion", "score"]].transform("mean")
    (slope,) = LinearRegression().fit(centred[["fusion"]], centred["score"]).coef_
    expected = train["score"].mean() + slope * (test["fusion"] - test["fusion"].mean())
    found = related.predictions.query("model == 'fusion' and target == 'fi'")["predicted"]
    assert found.tolist() == pytest.approx(expected.tolist())


def test_chosen_models_get_the_same_figures_and_the_first_is_the_reference(related):
    found, full = compared(related_table(), "fusion", "no_features", "fusion"), related.models.set_index("model")
    pd.testing.assert_frame_equal(found.models.set_index("model"), full.loc[["fusion", "no_features"]])
    assert found.differences["ndcg3"].tolist() == pytest.approx(
        [full["ndcg3"]["fusion"] - full["ndcg3"]["no_features"]]
    )
    assert np.isnan([*found.intervals.values(), *found.predictions["low"], *found.targets["coverage"]]).all()
    assert compared(related_table(CODES[:4]), "fusion", DEFAULT_NAME).models["model"][0] == DEFAULT_NAME


@pytest.mark.parametrize(
    ("models", "message"),
    [
        ("forest", "models has 'forest', but the models are kernel_ranker, paper_forest, .*, fusion"),
        (["langrank_features"], "Name their columns with pair_features="),
        ([], "models is empty"),
        ([3], "takes only text"),
    ],
)
def test_a_bad_choice_of_models_is_refused_in_pythons_words(models, message):
    with pytest.raises(InputError, match=message):
        glotlab.evaluate(models=models)


def test_the_other_models_are_shown_before_langrank_runs_and_no_figure_changes():
    table, names, shown = table_of(related_table().pairs[:60]), ["langrank_uriel", "fusion"], []
    with ThreadPoolExecutor(1) as pool:
        early, usual = (cross_validate(table, pool, names=names, show_early=show) for show in (shown.append, None))
    assert shown == [f"NDCG@3 so far: fusion {usual.models['ndcg3'][1]:.3f}. Now running langrank_uriel."]
    pd.testing.assert_frame_equal(early.predictions, usual.predictions)


def test_the_command_shows_progress_and_python_prints_nothing(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(progress, "SECONDS_BETWEEN_LINES", -1)
    pairs = related_table().pairs
    pairs.to_csv(file := tmp_path / "scores.csv", index=False)
    app(["evaluate", str(file), "--model", "fusion"], standalone_mode=False)
    printed = capsys.readouterr()
    assert "folds: 14 of 14" in printed.err
    with pytest.warns(UserWarning, match="are read from"):
        models = glotlab.evaluate(pairs, models="fusion")
    assert capsys.readouterr() == ("", "")
    assert printed.out.split("\n\n")[1].splitlines()[1].split()[:2] == ["fusion", f"{models['ndcg3']['fusion']:.3f}"]
    assert "minus" not in printed.out
    assert "cover" not in printed.out


def test_a_table_that_is_too_large_for_the_forest_is_refused_with_the_fix(monkeypatch):
    monkeypatch.setattr(cross_validation, "MOST_ROWS", 100)
    with pytest.raises(InputError, match=r"182 pairs.* choose among kernel_ranker, fusion with models="):
        compared(related_table(), DEFAULT_NAME, "paper_forest", "fusion")


def test_the_regret_of_small_scores_gets_enough_decimals(tmp_path, capsys):
    pairs = related_table().pairs.eval("score = score / 1000")
    pairs.to_csv(file := tmp_path / "scores.csv", index=False)
    app(["evaluate", str(file), "--model", "no_features"], standalone_mode=False)
    row = next(line.split() for line in capsys.readouterr().out.splitlines() if line.startswith("no_features"))
    assert len(row[3].lstrip("0.")) >= 2


@pytest.mark.parametrize("lower_is_better", [False, True])
def test_positive_skewed_scores_are_evaluated_as_their_logs_are(lower_is_better):
    logs = related_table(CODES[:8]).pairs.eval("score = score - 3")
    with ThreadPoolExecutor(1) as pool:
        plain, skewed = (
            cross_validate(table_of(pairs, (), lower_is_better), pool, names=[DEFAULT_NAME]).predictions
            for pairs in (logs, logs.assign(score=np.exp(logs["score"])))
        )
    columns = ["predicted", "low", "high"]
    np.testing.assert_allclose(skewed[columns], np.exp(plain[columns]))
