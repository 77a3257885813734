"""Sharing a run through a DVC remote: a folder, and a real S3 server."""

import io
import json
import re
import shutil
import zipfile

import pandas as pd
import pytest

from clones import pushed, ran, scored, trained, unused_port
from glotlab.pipeline.files import read_table, read_text, sha256
from loopback import Quiet, serving
from support import ROOT, clean, files_under, glotlab, sample_lines

CHECKPOINT = "data/checkpoints/fi/original_seed0_vocab400"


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


def is_clean(clone, *stages):
    return json.loads(clone.run("dvc", "status", "--json", *stages)) == {}


def pull_in_two_steps(clone, fresh):
    assert [file.name for file in (fresh.folder / "data").iterdir()] == ["README.md"]
    fresh.run("dvc", "pull", "train@fi")
    assert {path.parts[:2] for path in files_under(fresh.folder / "data")} == {("checkpoints", "fi"), ("README.md",)}
    fresh.run("dvc", "pull")
    assert is_clean(fresh)
    assert fresh.run("git", "status", "--porcelain") == ""


def test_a_fresh_clone_is_clean_after_a_pull_and_reproduces_every_metric_without_training(clone, tmp_path):
    pull_in_two_steps(clone, fresh := pushed(clone, tmp_path))
    shutil.rmtree(fresh.folder / "metrics")
    shutil.rmtree(fresh.folder / ".dvc/cache")  # With it, the tables would be reused and not made again.
    assert scored(fresh.force("surprisal", "analysis", "evaluate", "transfer")) == ["en", "fi"]
    for folder in "metrics", "data":
        assert files_under(fresh.folder / folder) == files_under(clone.folder / folder)
    assert "Recorded as MLflow run" in fresh.force("track")
    assert not fresh.network_log.exists()


def test_s3_gives_back_the_same_files(clone, s3_remote, tmp_path):
    clone.cut_after("train")
    pull_in_two_steps(clone, fresh := clone.share(s3_remote, tmp_path / "fresh"))
    assert files_under(fresh.folder / "data").items() < files_under(clone.folder / "data").items()
    assert files_under(fresh.folder / "data/checkpoints") == files_under(clone.folder / "data/checkpoints")
    assert not fresh.network_log.exists()


def test_a_partial_pull_scores_new_text_but_is_not_analysed(clone, tmp_path):
    fresh = pushed(clone, tmp_path, up_to="train")
    fresh.run("dvc", "pull", "train@fi")
    (text := tmp_path / "new.txt").write_text(read_text(clone.folder / "data/corpus/fi/test.txt"))
    printed = glotlab("score", "--end-token", CHECKPOINT, text, cwd=fresh.folder).stdout
    sentences = read_table(clone.folder / "data/sentences/fi.csv")
    nats = sentences.query("learner == 'transformer' and perturbation == 'original'")["nats"]
    assert pd.read_csv(io.StringIO(printed))["surprisal"].sum() == pytest.approx(nats.sum(), rel=1e-4)

    assert re.search(r"data/\S+ is missing", fresh.stage("analysis", status=1))


def test_a_new_theta_after_a_pull_trains_only_its_model(clone, tmp_path):
    fresh = pushed(clone, tmp_path, up_to="train")
    fresh.run("dvc", "pull")
    assert trained(fresh.run("dvc", "exp", "run", "-S", "grid.transformer.thetas=[0,1,2]", "train@fi")) == {"fi": 1}
    pulled, now = (files_under(each.folder / "data/checkpoints/fi") for each in (clone, fresh))
    assert pulled.items() < now.items()
    for weights in fresh.folder.glob("data/checkpoints/*/*/model.safetensors"):  # The pulled ones are linked too.
        assert any(map(weights.samefile, (fresh.folder / ".work").rglob("model.safetensors"))), weights


def test_a_new_language_after_a_pull_trains_and_scores_only_its_models(clone, tmp_path):
    fresh = pushed(clone, tmp_path, up_to="surprisal")
    fresh.run("dvc", "pull")
    fresh.set({"languages": ["en", "fi", "hu"]})
    output = fresh.run("dvc", "repro")
    assert (trained(output), scored(output)) == ({"hu": 4}, ["hu"])
    assert files_under(clone.folder / "data/sentences").items() < files_under(fresh.folder / "data/sentences").items()


def test_pulled_models_are_not_trained_again_when_train_reruns_without_check(clone, tmp_path):
    clone.cut_after("train")
    original = "\n".join(sample_lines("fi", 400))
    (text := tmp_path / "fi.txt").write_text(original)
    clone.set({"languages": ["fi"], "corpus.files": {"fi": str(text)}})
    clone.run("dvc", "repro", "train")
    clone.commit()
    fresh = pushed(clone, tmp_path)
    fresh.run("dvc", "pull")

    text.write_text("\n".join(sample_lines("fi", 450)))
    output = fresh.run("dvc", "repro", "train@fi")
    assert ("check" in ran(output), trained(output)) == (False, {"fi": 4})
    text.write_text(original)
    assert trained(fresh.run("dvc", "repro", "train@fi")) == {"fi": 0}

    # A run of `check` that came before the pull has stored nothing.
    shutil.rmtree(fresh.folder / ".work")
    shutil.rmtree(fresh.folder / "data/checkpoints")
    fresh.force("check")
    fresh.run("dvc", "pull", "train")
    fresh.preloaded = False
    assert trained(fresh.force("train")) == {"fi": 0}
    assert files_under(fresh.folder / "data/checkpoints/fi") == files_under(clone.folder / "data/checkpoints/fi")


def test_a_download_is_stored_once_and_a_clone_fetches_it_only_to_split_it_again(clone, tmp_path, monkeypatch):
    clone.cut_after("corpus")
    with zipfile.ZipFile(archive := tmp_path / "fi.zip", "w") as members:
        for number, line in enumerate(clean(sample_lines("fi", 450))):
            members.writestr(f"{number}.xml", f'<?xml version="1.0"?><s>{line}</s>')
    content = archive.read_bytes()

    class Archive(Quiet):
        def do_GET(self):
            self.server.asked.append(self.path)
            self.answer(200, content)

    with serving(Archive, monkeypatch) as server:
        row = f"fi\t{server.url}/fi.zip\t{len(content)}\t{sha256(archive)}"
        (manifest := tmp_path / "manifest.tsv").write_text(f"language\turl\tbytes\tsha256\n{row}\n")
        clone.allow(server.server_port)
        clone.set({"languages": ["fi"], "download.manifest": str(manifest), "corpus.path": "data/sources/europarl"})
        clone.run("dvc", "repro", "corpus")
        clone.commit()
        fresh = pushed(clone, tmp_path)
        copies = [name for name, data in files_under(clone.folder).items() if data == content]
        assert len({(clone.folder / name).stat().st_ino for name in copies}) == 1 < len(copies)
        assert content not in files_under(tmp_path / "remote").values()

        fresh.run("dvc", "pull")
        assert is_clean(fresh, "check", "download", "corpus")
        assert server.asked == ["/fi.zip"]
        fresh.set({"corpus.split.seed": 1})
        assert "corpus" in ran(fresh.run("dvc", "repro", "corpus"))
        assert is_clean(fresh, "download", "corpus")
        assert server.asked == ["/fi.zip"] * 2


def test_the_download_stage_leaves_the_users_files_in_its_folders(clone):
    clone.cut_after("download")
    own = [clone.folder / "data/sources" / name for name in ("europarl/de.zip", "europarl/notes.md", "ebible/own.txt")]
    for file in own:
        file.write_text("Mine")
    assert ran(clone.force("download")) == ["download"]
    assert [file.read_text() for file in own] == ["Mine"] * 3
    assert b"Mine" not in files_under(clone.folder / ".dvc/cache").values()


def test_a_checkpoint_is_stored_once(finished):
    for weights in (found := list(finished.folder.glob("data/checkpoints/*/*/model.safetensors"))):
        for store in ".work", ".dvc/cache":
            assert any(map(weights.samefile, (finished.folder / store).rglob("*"))), (weights, store)
    assert len(found) == 8


def test_no_remote_or_credential_is_committed():
    assert "remote" not in (ROOT / ".dvc/config").read_text()
    assert "/config.local" in (ROOT / ".dvc/.gitignore").read_text().split()
