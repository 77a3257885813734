"""What reaches MLflow: its local store, a real server, and stores that fail."""

import json
import os
import shutil
import socket
from dataclasses import asdict
from pathlib import Path
from urllib.request import urlopen

import pandas as pd
import pytest

from clones import Clone, children_of, ran, runs_in, unused_port
from glotlab.errors import InputError
from glotlab.pipeline import tracking
from glotlab.pipeline.executors import RunConfig, workers
from glotlab.pipeline.files import read_json, read_table, write, write_json, write_lines, write_table
from glotlab.pipeline.tracking import Record, StudyRun, trained_models
from loopback import Quiet, serving
from support import files_under, sample_lines

MODELS = [Record(f"en {name}", {"seed": 0}, {"surprisal": 5.0}, {"train_loss": [(1, 9.0)]}) for name in ("a", "b")]
ARTIFACTS = {"report.html": b"The report", "tables/curves.csv": b"theta,delta"}


def studies(client):
    return runs_in(client, "tags.`glotlab.results` LIKE '%'")


def small_run(folder, name="first"):
    for artifact, content in ARTIFACTS.items():
        write(folder / "plots" / artifact, content)
    files = {artifact: folder / "plots" / artifact for artifact in ARTIFACTS}
    study = Record(name, {"corpus.files.N'Ko": "nko.txt"}, {"r": 0.5, "undefined": None})
    return StudyRun(study, MODELS, {"dvc.experiment": name, "glotlab.results": "hash"}, 10**12, files)


def track(study, name="first", **variables):
    """Record a small run, in a fork because MLflow remembers each store by its relative URI."""
    with workers(RunConfig.local(1), "Test", fork=True) as pool:
        pool.submit(set_variables, variables).result()
        pool.submit(tracking.track, study.folder, small_run(study.folder, name)).result()


def set_variables(variables):
    for name in "MLFLOW_TRACKING_URI", "MLFLOW_EXPERIMENT_NAME":
        os.environ.pop(name, None)
    os.environ.update(variables)


def artifacts_in(folder):
    return {name.as_posix(): content for name, content in files_under(folder).items()}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """A folder with no DVC pipeline, whose store holds one small run. Only read it."""
    import mlflow.store.tracking.sqlalchemy_store  # noqa: F401  Each fork would otherwise import it.

    track(folder := Clone(tmp_path_factory.mktemp("tracked")))
    return folder


@pytest.fixture
def study(original, tmp_path):
    return original.copy(tmp_path / "copy")


def test_the_run_has_the_numbers_files_and_models_of_the_study(finished):
    folder, study = finished.folder, studies(client := finished.mlflow())[0]
    numbers = {name: x for file in (folder / "metrics").glob("*.json") for name, x in read_json(file).items()}
    for file in (*folder.glob("data/*/metrics.json"), *folder.glob("data/*experiments/*/metrics.json")):
        numbers |= {f"{file.parent.name}/{name}": x for name, x in read_json(file).items()}
    assert {"pls_r2", "analysis/ngram_r", "subword/subword_p", "bias/margin"} <= set(numbers)
    assert study.data.metrics == {name: x for name, x in numbers.items() if x is not None}
    assert study.data.params["train.model.width"] == "16"
    assert not {"run.cluster", "distances.wikipedia.contact"} & set(study.data.params)
    assert study.data.tags["glotlab.format"] == "1"

    artifacts = files_under(folder / "mlartifacts" / study.info.run_id / "artifacts")
    plots = {name: x for name, x in files_under(folder / "plots").items() if name.parts[0] != "templates"}
    assert Path("report.html") in plots
    assert plots.items() <= artifacts.items()
    for name in "surprisal/fi.csv", "bias/metrics.json":
        assert artifacts[Path(name)] == (folder / "data" / name).read_bytes()

    models = {run.info.run_name: run for run in children_of(client, study)}
    assert len(models) == len(list((folder / "data/checkpoints").glob("*/*"))) == 8
    model = models["fi mallows_1_seed0_vocab400"]
    row = read_table(folder / "data/surprisal/fi.csv").query("learner == 'transformer' and theta == 1")
    assert model.data.metrics["surprisal"] == row["surprisal"].item()
    history = read_table(folder / "data/checkpoints/fi/mallows_1_seed0_vocab400/history.csv")
    curve = client.get_metric_history(model.info.run_id, "validation_loss")
    assert {point.step: point.value for point in curve} == pytest.approx(
        history.set_index("step")["validation_loss"].to_dict(), rel=1e-9
    )


def test_the_same_outputs_are_recognised_by_their_hash(finished):
    recorded = studies(finished.mlflow())[0].data.tags["glotlab.results"]
    with finished.entered():
        assert tracking.read_study_run().tags["glotlab.results"] == recorded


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


@pytest.mark.slow
def test_the_same_results_are_recorded_once_and_a_half_sent_run_is_replaced(study, capfd):
    (before,) = studies(client := study.mlflow())
    assert (before.data.params, before.data.metrics) == ({"corpus.files.N_27_Ko": "nko.txt"}, {"r": 0.5})
    track(study)
    assert "Already recorded as MLflow run first" in capfd.readouterr().err
    client.update_run(before.info.run_id, status="RUNNING")  # As if it had been killed.
    track(study)
    (after,) = studies(client)
    assert (after.info.status, len(children_of(client, after)), children_of(client, before)) == ("FINISHED", 2, [])


@pytest.mark.slow
def test_a_copied_study_keeps_its_runs_and_writes_new_artifacts_to_its_own_folder(original, study):
    theirs = files_under(original.folder / "mlartifacts")
    track(study, "new")
    runs = studies(client := study.mlflow())
    assert {run.info.run_name for run in runs} == {"new", "first"}
    assert [experiment.name for experiment in client.search_experiments()] == ["glotlab", "Default"]
    for run in runs:
        own = study.folder / "mlartifacts" / run.info.run_id / "artifacts"
        assert (run.info.artifact_uri, artifacts_in(own)) == (own.as_uri(), ARTIFACTS)
    assert files_under(original.folder / "mlartifacts") == theirs


@pytest.mark.slow
def test_a_server_lists_the_artifacts_of_a_moved_study_and_takes_a_new_run(study, monkeypatch, capfd):
    track(study)  # The copy's run now points to its own folder.
    study.folder = study.folder.rename(study.folder.with_name("moved"))
    run = studies(client := study.mlflow())[0].info.run_id
    assert "report.html" in [file.path for file in client.list_artifacts(run)]

    study.env |= {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    port = unused_port()
    options = f"--backend-store-uri sqlite:///mlflow.db --artifacts-destination served --workers 1 --port {port}"
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with study.serving(port, "sh", "-c", f"cd moved && mlflow ui --host 127.0.0.1 {options}"):
        listed = urlopen(f"http://127.0.0.1:{port}/api/2.0/mlflow/artifacts/list?run_id={run}").read()
        track(study, "sent", MLFLOW_TRACKING_URI=f"http://me:secret@127.0.0.1:{port}", MLFLOW_EXPERIMENT_NAME="lab")
    assert b"report.html" in listed
    assert capfd.readouterr().err.endswith(f"Recorded as MLflow run sent in http://127.0.0.1:{port}\n")
    (sent,) = runs_in(client, "tags.`dvc.experiment` = 'sent'")
    assert (sent.data.metrics, len(children_of(client, sent))) == ({"r": 0.5}, 2)
    assert artifacts_in(study.folder / "served" / sent.info.experiment_id / sent.info.run_id / "artifacts") == ARTIFACTS


def test_a_failing_server_is_asked_twice_and_named_without_its_password(tmp_path, monkeypatch):
    class Unavailable(Quiet):
        def do_GET(self):
            self.server.asked.append(self.path)
            self.answer(503)

    with serving(Unavailable, monkeypatch) as server, pytest.raises(InputError) as failure:
        track(Clone(tmp_path), MLFLOW_TRACKING_URI=server.url.replace("//", "//me:secret@"))
    assert f"could not record them in {server.url}" in str(failure.value)
    assert ("secret" in str(failure.value), len(server.asked)) == (False, 2)


@pytest.mark.slow
def test_a_server_that_never_answers_is_given_up(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        uri = f"http://127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(InputError, match="could not record"):
            track(Clone(tmp_path), MLFLOW_TRACKING_URI=uri, MLFLOW_HTTP_REQUEST_TIMEOUT="1", no_proxy="127.0.0.1")


@pytest.mark.parametrize("uri", ["postgresql://me:se/c+r@et@db/mlflow", "mysql://db/mlflow?user=me&password=secret"])
def test_no_message_shows_a_password(uri):
    assert tracking._without_secrets(f"In {uri} today").split("://")[1] in ("db/mlflow today", "db/mlflow? today")


@pytest.mark.slow
def test_a_run_that_an_earlier_release_left_unsent_is_recorded_and_a_damaged_one_is_kept(study, capfd):
    unsent, old = study.folder / "mlartifacts/unsent", small_run(study.folder, "offline")
    shutil.copytree(study.folder / "plots", unsent / "good/artifacts")
    records = {"study": asdict(old.study), "models": [asdict(model) for model in MODELS]}
    write_json(unsent / "good/run.json", {"format": 1, "milliseconds": 1234, "tags": old.tags, **records})
    write(unsent / "damaged/run.json", "{")
    track(study)
    assert f"warning: the run in {unsent / 'damaged'} is still not recorded" in capfd.readouterr().err
    assert [folder.name for folder in unsent.iterdir()] == ["damaged"]
    (run,) = runs_in(client := study.mlflow(), "tags.`dvc.experiment` = 'offline'")
    assert (run.info.start_time, run.data.metrics, len(children_of(client, run))) == (1234, {"r": 0.5}, 2)
    assert artifacts_in(study.folder / "mlartifacts" / run.info.run_id / "artifacts") == ARTIFACTS


def test_a_damaged_store_fails_the_stage_and_dvc_runs_it_again(clone):
    (clone.folder / "plots/mine.txt").write_text("A new file makes the stage run.")
    (clone.folder / "mlflow.db").rename(clone.folder / "good.db")
    (clone.folder / "mlflow.db").write_text("not a database" * 100)
    repro = ["dvc", "repro", "--single-item", "track"]
    assert "could not record them in sqlite:///mlflow.db" in clone.run(*repro, status=1)
    (clone.folder / "good.db").replace(clone.folder / "mlflow.db")
    assert ran(clone.run(*repro)) == ["track"]


def test_a_temporary_experiment_is_recorded_under_its_name_in_a_relative_store(clone):
    clone.move_cache()
    clone.env |= {"MLFLOW_TRACKING_URI": "sqlite:///mlflow.db", "MLFLOW_EXPERIMENT_NAME": "thesis"}
    clone.run("dvc", "exp", "run", "--temp", "--force", "--single-item", "track", "--name", "kept")
    client = clone.mlflow()
    (run,) = client.search_runs(
        [client.get_experiment_by_name("thesis").experiment_id], "tags.`dvc.experiment` = 'kept'"
    )
    assert run.info.run_name == "kept"
    assert (clone.folder / "mlartifacts" / run.info.run_id / "artifacts/curves.csv").exists()
