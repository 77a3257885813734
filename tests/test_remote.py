"""Sharing a run through a DVC remote: a folder, and a real S3 server."""

import io
import shutil

import pandas as pd
import pytest

from clones import ran, trained, unused_port
from glotlab.pipeline.files import read_table, read_text
from support import ROOT, files_under

CHECKPOINT = "data/checkpoints/fi/original_seed0_vocab400"


@pytest.fixture
def folder_remote(tmp_path):
    """The remote's settings."""
    return {"url": tmp_path / "shared folder"}


@pytest.fixture
def s3_remote(clone, tmp_path):
    if not shutil.which("rclone"):
        pytest.skip("rclone, which serves S3 for this test, is not installed: see .ci/run")
    (tmp_path / "s3/bucket").mkdir(parents=True)
    address = f"127.0.0.1:{(port := unused_port())}"
    command = ["rclone", "serve", "s3", tmp_path / "s3", "--addr", address, "--auth-key", "key,secret", "--config", ""]
    clone.env["AWS_EC2_METADATA_DISABLED"] = "true"
    with clone.serving(port, *command):
        keys = {"access_key_id": "key", "secret_access_key": "secret", "region": "us-east-1"}
        yield {"url": "s3://bucket/glotlab", "endpointurl": f"http://{address}", **keys}


@pytest.mark.parametrize("kind", ["folder_remote", "s3_remote"])
def test_a_fresh_clone_pulls_and_reproduces_every_metric_without_training(clone, kind, request, tmp_path):
    fresh = clone.share(request.getfixturevalue(kind), tmp_path / "fresh")
    fresh.run("dvc", "pull")
    assert ran(fresh.run("dvc", "repro")) == ["check", "download", "track"]  # whose outputs are not cached
    assert fresh.run("git", "status", "--porcelain") == ""

    shutil.rmtree(fresh.folder / "metrics")
    fresh.run("dvc", "repro", "--force", "--single-item", "surprisal", "analysis", "evaluate", "transfer")
    for folder in "metrics", "data":
        assert files_under(fresh.folder / folder) == files_under(clone.folder / folder)
    assert not fresh.network_log.exists()


@pytest.mark.parametrize("kind", ["folder_remote", "s3_remote"])
def test_one_languages_checkpoints_score_new_text(clone, kind, request, tmp_path):
    fresh = clone.share(request.getfixturevalue(kind), tmp_path / "fresh")
    fresh.run("dvc", "pull", "train@fi")
    assert {path.parts[:2] for path in files_under(fresh.folder / "data")} == {("checkpoints", "fi")}
    (text := tmp_path / "new.txt").write_text(read_text(clone.folder / "data/corpus/fi/test.txt"))
    words = pd.read_csv(
        io.StringIO(fresh.run("sh", "-c", f"glotlab score --end-token {CHECKPOINT} '{text}' 2>/dev/null"))
    )
    sentences = read_table(clone.folder / "data/sentences/fi.csv")
    nats = sentences.query("learner == 'transformer' and perturbation == 'original'")["nats"]
    assert words["surprisal"].sum() == pytest.approx(nats.sum(), rel=1e-4)


def test_a_partial_pull_is_scored_but_not_analysed(clone, folder_remote, tmp_path):
    fresh = clone.share(folder_remote, tmp_path / "fresh")
    fresh.run("dvc", "pull", "train@fi")
    assert trained(fresh.run("dvc", "repro", "surprisal@fi")) == {}
    assert read_text(fresh.folder / "data/surprisal/fi.csv") == read_text(clone.folder / "data/surprisal/fi.csv")
    assert "data/sentences/en.csv is missing" in fresh.run("python", "-m", "stages", "analysis", status=1)


def test_a_new_theta_after_a_pull_trains_only_its_model(clone, folder_remote, tmp_path):
    fresh = clone.share(folder_remote, tmp_path / "fresh")
    fresh.run("dvc", "pull")
    assert trained(fresh.run("dvc", "exp", "run", "-S", "grid.transformer.thetas=[0,1,2]", "train@fi")) == {"fi": 1}
    pulled, now = (files_under(each.folder / "data/checkpoints/fi") for each in (clone, fresh))
    assert pulled.items() < now.items()
    for weights in fresh.folder.glob("data/checkpoints/*/*/model.safetensors"):  # and the pulled ones are linked
        assert any(map(weights.samefile, (fresh.folder / ".work").rglob("model.safetensors"))), weights


def test_a_checkpoint_is_stored_once(finished):
    for weights in (found := list(finished.folder.glob("data/checkpoints/*/*/model.safetensors"))):
        for store in ".work", ".dvc/cache":
            assert any(map(weights.samefile, (finished.folder / store).rglob("*"))), (weights, store)
    assert len(found) == 8


def test_no_remote_or_credential_is_committed():
    assert "remote" not in (ROOT / ".dvc/config").read_text()
    assert "/config.local" in (ROOT / ".dvc/.gitignore").read_text().split()
