"""`dvc exp run` in the workspace, in a temporary folder and from the queue, on the real DVC and MLflow."""

import csv
import io
import json
import re
from concurrent.futures import ThreadPoolExecutor

from ruamel.yaml import YAML

from clones import children_of, ran, runs_in, trained
from glotlab.pipeline.files import read_table
from support import ROOT, files_under, sample_lines

MANUAL = (ROOT / "docs/experiments.md").read_text()
TRANSFER = {"matrix", "typology", "features", "distances", "lolo", "experiments", "evaluate", "transfer"}


def metrics_of(clone, name):
    files = (f"metrics/{file.name}" for file in (clone.folder / "metrics").glob("*.json"))
    return {key: x for file in files for key, x in json.loads(clone.show(name, file)).items() if x is not None}


def outputs_of(clone, name):
    stages = YAML(typ="safe").load(clone.show(name, "dvc.lock"))["stages"]
    return {out["path"]: out["md5"] for stage in stages.values() for out in stage["outs"]}


def changed_outputs(clone, name):
    before = outputs_of(clone, "HEAD")
    return {path for path, md5 in outputs_of(clone, name).items() if before.get(path) != md5}


def tracked(clone, name, models):
    """The experiment's one MLflow run, which must agree with what DVC saved."""
    (run,) = runs_in(client := clone.mlflow(), f"tags.`dvc.experiment` = '{name}'")
    assert (run.info.run_name, run.info.status) == (name, "FINISHED")
    assert run.data.tags["mlflow.source.git.commit"] == clone.run("git", "rev-parse", "HEAD").strip()
    assert {key: x for key, x in run.data.metrics.items() if "/" not in key} == metrics_of(clone, name)
    assert len(children_of(client, run)) == models
    (artifact,) = (clone.folder / "mlartifacts" / run.info.run_id).glob("artifacts/curves.csv")
    assert artifact.read_text() == clone.show(name, "plots/curves.csv")
    return run


def test_a_new_theta_in_the_workspace_and_back_again(clone, tmp_path):
    output = clone.run("dvc", "exp", "run", "--name", "more", "-S", "grid.transformer.thetas=[0,1,2]")
    assert trained(output) == {"en": 1, "fi": 1}
    assert not {stage.split("@")[0] for stage in ran(output)} & {"corpus", "tokenizer", *TRANSFER}
    assert tracked(clone, "more", models=10).data.params["grid.transformer.thetas"] == "[0, 1, 2]"
    saved = clone.run("git", "ls-tree", "-r", "--name-only", clone.run("git", "for-each-ref", "refs/exps").split()[0])
    assert [name for name in saved.split() if name.startswith(("data", ".work", "ml"))] == ["data/README.md"]

    output = clone.run("dvc", "exp", "run", "--name", "back", "-S", "grid.transformer.thetas=[0,1]")
    assert not {stage.split("@")[0] for stage in ran(output)} & {"train", "surprisal", "analysis"}
    assert changed_outputs(clone, "back") <= {"plots/report.html"}  # which names the commit
    tracked(clone, "back", models=8)

    plots = json.loads(clone.run("dvc", "plots", "diff", "back", "more", "--json", "--out", tmp_path / "plots"))
    points = plots["data"]["plots/curves.csv"][0]["content"]["data"]["values"]
    curves = {(point["rev"], point["language"], float(point["theta"])) for point in points}
    thetas = {"back": [0, 1], "more": [0, 1, 2]}
    assert curves == {(name, code, theta) for name in thetas for code in ("en", "fi") for theta in thetas[name]}

    everything = next(csv.reader(io.StringIO(clone.run("dvc", "exp", "show", "--csv"))))
    assert len(set(everything) & set(metrics_of(clone, "more"))) <= 20
    (narrow,) = re.findall(r"^dvc exp show .*--drop.*", MANUAL, re.MULTILINE)
    rows = list(csv.DictReader(io.StringIO(clone.run("sh", "-c", f"{narrow} --csv"))))
    assert set(rows[0]) - set(metrics_of(clone, "more")) == {"Experiment", "rev", "typ", "grid.transformer.thetas"}
    assert {row["Experiment"]: row["grid.transformer.thetas"] for row in rows}["more"] == "[0, 1, 2]"


def test_a_pls_parameter_trains_nothing(clone):
    clone.cut_after("analysis")
    output = clone.run("dvc", "exp", "run", "--name", "fewer", "-S", "analysis.pls.components=2", "analysis")
    assert ran(output) == ["check", "analysis"]


def test_an_experiment_that_changes_nothing_can_be_named_as_the_manual_says(clone):
    (command,) = re.findall(r"^dvc exp run --name baseline.*", MANUAL, re.MULTILINE)
    assert ran(clone.run("sh", "-c", command)) == ["track"]
    tracked(clone, "baseline", models=8)


def test_a_temporary_experiment_says_why_it_lacks_a_file(clone):
    clone.cut_after("corpus")
    clone.move_cache()
    (clone.folder.parent / "fi.txt").write_text("\n".join(sample_lines("fi", 400)))
    output = clone.run("dvc", "exp", "run", "--temp", "-S", "+corpus.files.fi=../fi.txt", status=1)
    assert re.search(r"\.\./fi.txt does not exist.* give an absolute path", output)


def test_two_temporary_experiments_at_once_on_the_same_new_models(clone):
    clone.cut_after("surprisal")
    clone.move_cache()
    before = files_under(clone.folder / "data")
    command = ["dvc", "exp", "run", "--temp", "-S", "tokenizer.vocab_size=300", "surprisal", "--name"]
    with ThreadPoolExecutor() as threads:
        outputs = threads.map(lambda rest: clone.run(*command, *rest), [["one"], ["two", "-S", "analysis.seed=1"]])
    assert "corpus" not in ran("".join(outputs))
    assert clone.run("git", "status", "--porcelain") == ""
    assert files_under(clone.folder / "data") == before
    models = ["data/checkpoints/fi", "data/surprisal"]
    assert set(models) <= changed_outputs(clone, "one")
    assert [outputs_of(clone, "one")[path] for path in models] == [outputs_of(clone, "two")[path] for path in models]

    clone.run("dvc", "exp", "apply", "one")
    assert set(read_table(clone.folder / "data/surprisal/fi.csv").query("learner == 'transformer'").vocab_size) == {300}
    applied = files_under(clone.folder / "data/checkpoints/fi")
    assert trained(clone.force("train@fi")) == {"fi": 0}
    assert files_under(clone.folder / "data/checkpoints/fi") == applied


def test_two_experiments_may_both_be_the_first_to_record_a_run(clone):
    (clone.folder / "mlflow.db").unlink()
    track = "DVC_EXP_NAME={} python -m stages track"
    clone.run("sh", "-c", f"{track.format('one')} & {track.format('two')} && wait $!")
    for name in "one", "two":
        (run,) = runs_in(clone.mlflow(), f"tags.`dvc.experiment` = '{name}'")
        assert (run.info.status, len(children_of(clone.mlflow(), run))) == ("FINISHED", 8)


def test_queued_experiments_on_a_language_and_on_the_coverage_floor(clone, tmp_path):
    clone.cut_after("features")
    clone.move_cache()
    language = "N'Ko (old & new)!"
    (text := tmp_path / "$HOME `id` ; my text.txt").write_text("\n".join(sample_lines("et", 400)))
    clone.set({"languages": ["en", "fi", language], "corpus.files": {language: str(text)}})
    clone.run("dvc", "exp", "run", "--queue", "--name", "language", "train")
    clone.run("git", "checkout", "params.yaml")
    clone.run("dvc", "exp", "run", "--queue", "--name", "floor", "-S", "features.coverage_floor=0.9", "features")
    try:
        clone.run("dvc", "exp", "run", "--run-all")
    finally:
        clone.run("dvc", "queue", "stop", "--kill")

    assert trained(clone.run("dvc", "queue", "logs", "language")) == {language: 4}
    assert f"data/checkpoints/{language}" in changed_outputs(clone, "language")
    assert "data/checkpoints/en" not in changed_outputs(clone, "language")

    assert {path for path in changed_outputs(clone, "floor") if path != "data/code"} == {"data/features"}
    assert clone.run("git", "status", "--porcelain") == ""
    assert not clone.network_log.exists()
