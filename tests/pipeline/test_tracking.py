"""What reaches MLflow: its local store, a real server, and servers that fail."""

import json
import shutil
import socket
from pathlib import Path
from urllib.request import urlopen

import pandas as pd
import pytest

from clones import children_of, ran, runs_in, unused_port
from glotlab.errors import InputError
from glotlab.pipeline.files import read_json, read_table, write_lines, write_table
from glotlab.pipeline.tracking import Record, keep, read_run, trained_models, waiting
from loopback import Quiet, serving
from support import files_under, sample_lines

TEMPORARY = ["dvc", "exp", "run", "--temp", "--force", "--single-item", "track", "--name"]


def studies(client):
    return runs_in(client, "tags.`glotlab.results` LIKE '%'")


def unsent(clone):
    return waiting(clone.folder / "mlartifacts/unsent")


def test_the_run_has_the_numbers_files_and_models_of_the_study(smoke):
    study = studies(client := smoke.mlflow())[0]
    numbers = {name: x for file in (smoke.folder / "metrics").glob("*.json") for name, x in read_json(file).items()}
    for file in (*smoke.folder.glob("data/*/metrics.json"), *smoke.folder.glob("data/*experiments/*/metrics.json")):
        numbers |= {f"{file.parent.name}/{name}": x for name, x in read_json(file).items()}
    assert {"pls_r2", "analysis/ngram_r", "subword/subword_p", "bias/margin"} <= set(numbers)
    assert study.data.metrics == {name: x for name, x in numbers.items() if x is not None}
    assert study.data.params["train.model.width"] == "16"
    assert not {"run.cluster", "distances.wikipedia.contact"} & set(study.data.params)
    assert study.data.tags["glotlab.format"] == "1"

    # The smoke run is a copy of another project: its artifacts must not go to that one's folder.
    assert study.info.artifact_uri.startswith((smoke.folder / "mlartifacts").as_uri())
    artifacts = files_under(smoke.folder / "mlartifacts" / study.info.run_id / "artifacts")
    plots = {name: x for name, x in files_under(smoke.folder / "plots").items() if name.parts[0] != "templates"}
    assert Path("report.html") in plots
    assert plots.items() <= artifacts.items()
    assert artifacts[Path("surprisal/hu.csv")] == (smoke.folder / "data/surprisal/hu.csv").read_bytes()

    models = {run.info.run_name: run for run in children_of(client, study)}
    assert len(models) == len(list((smoke.folder / "data/checkpoints").glob("*/*"))) == 15
    model = models["fi mallows_-1_seed0_vocab400"]
    row = read_table(smoke.folder / "data/surprisal/fi.csv").query("learner == 'transformer' and theta == -1")
    assert model.data.metrics["surprisal"] == row["surprisal"].item()
    history = read_table(smoke.folder / "data/checkpoints/fi/mallows_-1_seed0_vocab400/history.csv")
    curve = client.get_metric_history(model.info.run_id, "validation_loss")
    assert {point.step: point.value for point in curve} == pytest.approx(
        history.set_index("step")["validation_loss"].to_dict(), rel=1e-9
    )


def test_the_same_results_are_recorded_once_and_a_half_sent_run_is_replaced(clone):
    before = studies(client := clone.mlflow())
    assert f"Already recorded as MLflow run {before[0].info.run_name}" in clone.stage("track")
    client.update_run(before[0].info.run_id, status="RUNNING")  # as if it had been killed
    clone.stage("track")
    after = studies(client)
    assert (len(after), after[0].info.status) == (len(before), "FINISHED")
    assert (len(children_of(client, after[0])), children_of(client, before[0])) == (8, [])


def test_a_copied_project_keeps_its_runs_and_writes_new_artifacts_to_its_own_folder(finished, clone):
    earlier, theirs = studies(client := clone.mlflow()), files_under(finished.folder / "mlartifacts")
    clone.env["DVC_EXP_NAME"] = "new"
    clone.stage("track")
    assert [run.info.run_name for run in studies(client)] == ["new", *(run.info.run_name for run in earlier)]
    assert [experiment.name for experiment in client.search_experiments()] == ["glotlab", "Default"]
    assert all(run.info.artifact_uri.startswith((clone.folder / "mlartifacts").as_uri()) for run in studies(client))
    assert files_under(finished.folder / "mlartifacts") == theirs


def test_a_moved_study_lists_its_artifacts_before_any_stage_has_run(clone, monkeypatch):
    clone.stage("track")  # The copy's runs now point to its own folder.
    clone.folder = clone.folder.rename(clone.folder.with_name("moved"))
    run = studies(client := clone.mlflow())[0].info.run_id
    assert "report.html" in [file.path for file in client.list_artifacts(run)]

    clone.env |= {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    ui = f"cd moved && mlflow ui --backend-store-uri sqlite:///mlflow.db --workers 1 --port {(port := unused_port())}"
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with clone.serving(port, "sh", "-c", ui):
        listed = urlopen(f"http://127.0.0.1:{port}/api/2.0/mlflow/artifacts/list?run_id={run}").read()
    assert b"report.html" in listed


def test_nothing_that_is_shared_has_the_users_text_paths_or_contact(clone, tmp_path):
    texts = tmp_path / "hidden-folder/texts"
    for language in "en", "fi":
        write_lines(texts / f"{language}.txt", (f"{line} xyzzy" for line in sample_lines(language, 400)))
    shutil.copytree(clone.folder / "src/glotlab/resources/udhr", texts / "udhr")
    private = {"distances.wikipedia.contact": "xyzzy@example.invalid", "distances.folder": str(texts / "udhr")}
    clone.set({"corpus.path": str(texts), "corpus.files": {"fi": str(texts / "fi.txt")}, **private})
    clone.run("dvc", "repro")
    assert "xyzzy" in (clone.folder / "data/corpus/en/test.txt").read_text()
    shared = files_under(clone.folder / "plots") | files_under(clone.folder / "mlartifacts")
    shared[Path("mlflow.db")] = (clone.folder / "mlflow.db").read_bytes()
    assert [name for name, content in shared.items() if b"xyzzy" in content or b"hidden-folder" in content] == []
    assert "original,A B C D E F G H I J," in (clone.folder / "plots/tables/sentence.csv").read_text()
    assert studies(clone.mlflow())[0].data.params["corpus.files.fi"] == "…/fi.txt"


def test_every_model_with_a_learning_curve_is_a_child_whatever_its_learner(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = {"language": "nan", "perturbation": "original", "unit": "word", "theta": None, "seed": 0, "vocab_asked": 9}
    bits = dict.fromkeys(["bits_per_sentence", "bits_per_word", "bits_per_character"], 1.5)
    scores = {"ngram": 2.5, "lstm": 3.5, "transformer": 4.5}
    rows = [model | bits | {"learner": learner, "vocab_size": 8, "surprisal": x} for learner, x in scores.items()]
    write_table("data/surprisal/nan.csv", pd.DataFrame(rows))
    losses = [
        model | {"learner": learner, "model": learner, "step": step, "train_loss": 9 / step, "validation_loss": 1.0}
        for learner in ("transformer", "lstm")
        for step in (1, 2)
    ]
    write_table("data/losses/nan.csv", pd.DataFrame(losses))
    transformer, lstm = trained_models("nan")
    assert (transformer.name, transformer.metrics["surprisal"]) == ("nan transformer", 4.5)
    assert (lstm.name, lstm.metrics) == ("nan lstm", bits | {"surprisal": 3.5})
    assert json.dumps(lstm.params) == json.dumps(
        {"language": "nan", "learner": "lstm", "vocab_size": 8}
        | {"perturbation": "original", "theta": None, "seed": 0, "unit": "word"}
    )
    assert lstm.curves == {"train_loss": [(1, 9), (2, 4.5)], "validation_loss": [(1, 1), (2, 1)]}


def test_a_run_waits_for_its_server_and_arrives_under_its_name(clone):
    from mlflow import MlflowClient

    clone.move_cache()
    clone.allow(port := unused_port())
    clone.env["MLFLOW_TRACKING_URI"] = f"http://me:secret@127.0.0.1:{port}"
    output = clone.run(*TEMPORARY, "offline")
    assert f"warning: the results are complete, but MLflow could not record them in http://127.0.0.1:{port}" in output
    assert "secret" not in output
    assert len(unsent(clone)) == 1
    metrics = json.loads(clone.show("offline", "metrics/order.json"))

    clone.env |= {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    server = ["mlflow", "server", "--host", "127.0.0.1", "--port", str(port), "--workers", "1"]
    with clone.serving(
        port, *server, "--backend-store-uri", "sqlite:///server.db", "--artifacts-destination", "served"
    ):
        output = clone.force("track")
    assert "warning" not in output
    assert unsent(clone) == []
    client = MlflowClient(f"sqlite:///{clone.folder.with_name('server.db')}")
    (run,) = runs_in(client, "tags.`dvc.experiment` = 'offline'")
    assert run.data.metrics["delta_irregular_mean"] == metrics["delta_irregular_mean"]
    assert len(children_of(client, run)) == 8
    (curves,) = clone.folder.with_name("served").glob(f"*/{run.info.run_id}/artifacts/curves.csv")
    assert curves.read_bytes() == (clone.folder / "plots/curves.csv").read_bytes()
    assert runs_in(clone.mlflow(), "tags.`dvc.experiment` = 'offline'") == []


def test_a_failing_server_is_asked_twice_and_no_more(clone, monkeypatch):
    class Unavailable(Quiet):
        def do_GET(self):
            self.server.asked.append(self.path)
            self.answer(503)

    with serving(Unavailable, monkeypatch) as server:
        clone.allow(server.server_port)
        clone.env["MLFLOW_TRACKING_URI"] = server.url
        assert "could not record" in clone.force("track")
    assert (len(server.asked), len(unsent(clone))) == (2, 1)
    assert ran(clone.run("dvc", "repro")) == []


def test_a_server_that_never_answers_costs_a_warning(clone):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        clone.allow(port := silent.getsockname()[1])
        clone.env |= {"MLFLOW_TRACKING_URI": f"http://127.0.0.1:{port}", "MLFLOW_HTTP_REQUEST_TIMEOUT": "1"}
        assert "could not record" in clone.stage("track")
    assert len(unsent(clone)) == 1


def test_a_damaged_store_costs_a_warning(clone):
    (clone.folder / "mlflow.db").write_text("not a database" * 100)
    assert "could not record them in sqlite:///mlflow.db" in clone.stage("track")
    assert len(unsent(clone)) == 1


def test_a_relative_store_outlives_a_temporary_experiment(clone):
    clone.move_cache()
    clone.env |= {"MLFLOW_TRACKING_URI": "sqlite:///mlflow.db", "MLFLOW_EXPERIMENT_NAME": "thesis"}
    clone.run(*TEMPORARY, "kept")
    (run,) = clone.mlflow().search_runs(
        [clone.mlflow().get_experiment_by_name("thesis").experiment_id], "tags.`dvc.experiment` = 'kept'"
    )
    assert (clone.folder / "mlartifacts" / run.info.run_id / "artifacts/curves.csv").exists()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [('"format": 1', '"format": 2', "has format 2, and this glotlab reads up to 1"), ('"tags"', '"', "is damaged")],
)
def test_a_waiting_run_that_cannot_be_read_is_named(tmp_path, old, new, message):
    keep(tmp_path, study := Record("name", {"seed": 1}, {"r": None}), [], {}, [])
    (folder,) = waiting(tmp_path)
    assert read_run(folder).study == study
    (folder / "run.json").write_text((folder / "run.json").read_text().replace(old, new))
    with pytest.raises(InputError, match=f"run.json {message}"):
        read_run(folder)


@pytest.mark.parametrize("uri", ["postgresql://me:se/c+r@et@db/mlflow", "mysql://db/mlflow?user=me&password=secret"])
def test_no_message_shows_a_password(uri, capsys):
    from glotlab.pipeline.tracking import _say

    _say(f"Recorded in {uri} today")
    assert capsys.readouterr().err.split("://")[1] in ("db/mlflow today\n", "db/mlflow? today\n")
