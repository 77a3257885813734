"""The transfer experiments end to end on small studies: their tables, what they skip, and resuming."""

import re
import sys
from contextlib import nullcontext
from dataclasses import replace
from importlib import invalidate_caches

import numpy as np
import pandas as pd
import pytest

from glotlab.languages.typology import packaged_grambank
from glotlab.pipeline.executors import RunConfig, workers
from glotlab.pipeline.files import read_json
from glotlab.pipeline.presets import Preset
from glotlab.pipeline.results import read_findings
from glotlab.report.style import render
from glotlab.report.transfer.chapter import TOPICS, beside_the_paper, headline
from glotlab.report.transfer.run import Scope, TransferRun
from glotlab.scores.matrix import NO_LAYOUT, MatrixConfig, read_matrix
from glotlab.transfer import experiments
from glotlab.transfer.experiments.controls import controls
from glotlab.transfer.experiments.holdout import group_means
from glotlab.transfer.experiments.lolo import lolo
from glotlab.transfer.experiments.selection import selection
from loopback import run_stage
from support import INLINE, packaged_study, params_of, study_of
from transfer_runs import SMOKE, run_all

pytestmark = pytest.mark.usefixtures("one_thread")

PRINTED = Scope("figure", 186)


def drawings(run):
    return [drawing for topic in TOPICS if topic.figures for _, drawing in topic.figures(run)]


@pytest.mark.slow
def test_three_languages_give_what_they_can_and_say_why_not_the_rest(tmp_path):
    found = run_all(packaged_study(3), tmp_path)
    assert found["nested"].skipped == {"nested tuning": "it needs 4 languages, and a floor of 0.7 leaves 3"}
    assert {"leave 2 out", "leave 3 out", "both unseen"} <= set(found["holdout"].skipped)
    assert "needs WALS" in found["controls"].skipped["shuffled_wals"]
    assert "nested_rho" not in headline(TransferRun(found, PRINTED))
    table = beside_the_paper(TransferRun(found, PRINTED))
    assert (table.loc[table["this_run"].isna() | table["paper"].notna(), "note"] != "").all()
    notes = table.set_index("metric")["note"]
    assert notes["holdout/leave_2_rho"] == found["holdout"].skipped["leave 2 out"]
    assert notes["lolo/tuned_forest_r2"] == "the paper has ATLAS with rows as sources, 387 features"
    assert all(render(figure).startswith(b"\x89PNG") for figure in drawings(TransferRun(found, PRINTED)))


@pytest.mark.slow
def test_a_tuned_score_is_labelled_and_has_the_nested_one_beside_it(tmp_path):
    found = run_all(packaged_study(10), tmp_path)
    table = beside_the_paper(TransferRun(found, PRINTED)).set_index("metric")
    honest = found["nested"].tables["accuracy"].query("model == 'typology'").set_index("view")["rho"]
    for name, view in {"lolo/tuned_forest": "pooled", "tuning/typology_grid": "pooled"}.items():
        assert table.loc[f"{name}_rho", "tuned_on_these_folds"]
        assert table.loc[f"{name}_rho", "nested"] == pytest.approx(honest[view], abs=1e-5)
    assert table.loc["lolo/tuned_forest_new_target_rho", "nested"] == pytest.approx(honest["new_target"], abs=1e-5)
    assert not table.loc["lolo/untuned_forest_rho", "tuned_on_these_folds"]
    compared = table[table.index.str.endswith("_rho") & ~table.index.str.contains("minus|lolo_rho|own_folds")]
    assert compared.dropna(subset="this_run")["no_features"].notna().all()

    groups = found["holdout"].tables["groups"].query("languages == 1").iloc[0]  # such a group is just its LOLO fold
    fold = found["lolo"].tables["predictions"].query("model == 'tuned_forest' and hidden == @groups.members")
    assert groups["rho"] == pytest.approx(fold["score"].corr(fold["predicted"])) == groups["own_folds_rho"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("sources", "targets", "share"),
    [("en fr ru ko de", "tr fi hu sw vi ja en", 0.8), ("en fr", "fi hu", 1), ("en fr ru fi", "en fr ru fi", 0.6)],
)
def test_every_experiment_takes_a_table_that_is_not_square_or_has_holes(tmp_path, sources, targets, share):
    rng = np.random.default_rng(0)
    rows = [(s, t, rng.random()) for s in sources.split() for t in targets.split() if s != t and rng.random() < share]
    table = pd.DataFrame(rows, columns=["source", "target", "score"])
    table.to_csv(tmp_path / "loss.csv", index=False)
    matrix = read_matrix(MatrixConfig(str(tmp_path / "loss.csv"), "paper", replace(NO_LAYOUT, lower_is_better=True)))
    study = study_of({"grambank": packaged_grambank()}, matrix)
    found = run_all(replace(study, config=SMOKE.forest), tmp_path)

    kept = found["lolo"].tables["predictions"].query("model == 'tuned_forest'")
    given = table.query("source != 'de'").set_index(["source", "target"])["score"]  # Grambank lacks German
    for end in "source", "target":
        scores = kept[kept["hidden"] == kept[end]].set_index(["source", "target"])["score"]
        assert scores.to_dict() == pytest.approx((-given).to_dict())
    assert "Mantel tests" in found["bias"].skipped
    assert "noise" in found["controls"].skipped
    assert not found["lolo"].tables["accuracy"]["tuned_on_these_folds"].any()
    assert beside_the_paper(TransferRun(found, Scope("own", 186)))["paper"].isna().all()
    assert all(render(figure).startswith(b"\x89PNG") for figure in drawings(TransferRun(found, Scope("own", 186))))


@pytest.mark.slow
def test_the_unit_of_the_scores_changes_no_finding():
    def findings(study):
        distances = pd.DataFrame(columns=["source", "target", "baseline"])
        found = lolo(study, distances, SMOKE.lolo, INLINE).metrics | selection(study, SMOKE.selection, INLINE).metrics
        return {name: x for name, x in found.items() if "regret" not in name}

    study = packaged_study(5)
    expected = findings(study)
    for unit in 2.0**-40, 2.0**40:
        scaled = replace(study, scores=study.scores.assign(score=study.scores["score"] * unit))
        assert findings(scaled) == pytest.approx(expected, nan_ok=True)


def test_group_means_by_hand():
    groups = pd.DataFrame(
        {"grouping": "script", "languages": [1, 2, 3], "pairs": [10, 30, 60], "rho": [0.9, 0.5, np.nan]}
    )
    groups = groups.reindex(
        columns=[*groups, "r2", "no_features_rho", "no_features_r2", "lolo_rho", "lolo_r2", "own_folds_rho"]
    )
    assert group_means(groups)["rho"].tolist() == pytest.approx([0.7, 0.6, 0.5])


@pytest.mark.slow
def test_results_do_not_depend_on_the_workers():
    study = packaged_study(6)
    with workers(RunConfig.local(3), "Controls", fork=True) as pool:
        parallel = controls(study, SMOKE.controls, SMOKE.tuning.grid, pool)
    assert parallel.tables["draws"].equals(controls(study, SMOKE.controls, SMOKE.tuning.grid, INLINE).tables["draws"])


NEW_EXPERIMENT = """
from glotlab.findings import Findings
from glotlab.transfer.evaluation import predict_held_out
from glotlab.transfer.transfer_study import TransferExperiment


def run(study, config, executor):
    study.need({languages})
    rows = predict_held_out({{0: study.forest(study.features, max_depth=1)}}, executor)[0]
    return Findings({{"rho": rows["score"].corr(rows["predicted"])}}, {{"predictions": rows}})


EXPERIMENT = TransferExperiment("Stumps", run)
"""


@pytest.mark.slow
def test_a_new_file_is_a_new_experiment_and_the_others_are_not_computed_again(tmp_path, monkeypatch, capsys):
    (tmp_path / "new").mkdir()
    monkeypatch.setattr(experiments, "__path__", [*experiments.__path__, str(tmp_path / "new")])
    monkeypatch.setattr("glotlab.pipeline.predictions.read_study", lambda: packaged_study(3))
    monkeypatch.setattr("glotlab.pipeline.predictions.executor", lambda *arguments: nullcontext(INLINE))

    def run():
        run_stage("experiments", tmp_path, monkeypatch, **params_of(Preset.smoke))
        computing = re.findall(r"^(.*): [1-9]\d* evaluated", capsys.readouterr().err, re.MULTILINE)
        return read_json("data/experiments/index.json"), computing

    folders, computing = run()
    assert folders == {
        name: f"data/{name}" for name in ("bias", "controls", "holdout", "nested", "selection", "tuning")
    }
    assert "Tuning" in computing
    for name, languages in {"stumps": 3, "too_large": 9}.items():
        (tmp_path / f"new/{name}.py").write_text(NEW_EXPERIMENT.format(languages=languages))
        monkeypatch.setitem(sys.modules, f"{experiments.__name__}.{name}", None)  # so that it is forgotten afterwards
        del sys.modules[f"{experiments.__name__}.{name}"]
    invalidate_caches()
    folders, computing = run()
    assert (folders["stumps"], computing) == ("data/experiments/stumps", ["Stumps"])
    assert len(read_findings(folders["stumps"]).tables["predictions"]) == 12
    assert "it needs 9 languages" in read_findings(folders["too_large"]).skips["too_large"].reason
