"""`glotlab upgrade`, on studies that earlier releases made and ran. formats/make_studies.sh says what each has."""

import json
import os
import re
import shutil
import subprocess
import tarfile
import time
from itertools import count
from pathlib import Path

import pandas as pd
import pytest

from clones import Clone, runs_in, trained
from glotlab.errors import InputError
from glotlab.pipeline import files
from glotlab.pipeline.files import read_json, read_table, write
from glotlab.pipeline.new_study import FILE_LIST, create_study, release_files
from glotlab.pipeline.params import read_yaml
from glotlab.pipeline.provenance import flatten
from glotlab.pipeline.prune import prune
from glotlab.pipeline.store import WorkStore
from glotlab.pipeline.upgrade.code import RELEASED
from glotlab.pipeline.upgrade.study import upgrade
from support import ROOT, files_under

pytestmark = pytest.mark.slow

FIRST, SECOND = "study-63856be", "clone-52139e1"


def stored_study(name, home):
    """The archive leaves out what the project's own history has, which is all of the release's code."""
    objects = subprocess.run(["git", "rev-parse", "--git-path", "objects"], cwd=ROOT, capture_output=True, text=True)
    if subprocess.run(["git", "cat-file", "-e", name.partition("-")[2]], cwd=ROOT, capture_output=True).returncode:
        pytest.skip("this checkout lacks the project's history")
    study = Clone(home)
    with tarfile.open(ROOT / f"tests/formats/{name}.tar.xz") as archive:
        archive.extractall(study.folder, filter="data")
    write(study.folder / ".git/objects/info/alternates", f"{ROOT / objects.stdout.strip()}\n")
    study.identify()
    study.run("git", "reset", "--hard", "--quiet")
    study.run("git", "replace", "--graft", name.partition("-")[2])  # The upgrade would try each earlier params.yaml.
    for file in study.folder.glob("custom/*"):
        os.utime(file, (0, 0))  # As in the study that was stored, these are older than the models.
    return study


def upgrade_here(study, **options):
    with study.entered():
        return upgrade(**options)


def state_of(study):
    """All that the upgrade may change."""
    ignored = (".git", "__pycache__", "lock")
    return {name: x for name, x in files_under(study.folder).items() if not set(ignored) & set(name.parts)}


def weights_in(folder):
    return {name: x for name, x in files_under(folder).items() if name.suffix == ".safetensors"}


@pytest.fixture
def first(tmp_path):
    return stored_study(FIRST, tmp_path)


@pytest.mark.parametrize("name", [FIRST, SECOND])
def test_an_upgraded_study_trains_nothing_scores_as_before_and_keeps_its_runs(name, tmp_path):
    study = stored_study(name, tmp_path)
    weights, runs = weights_in(study.folder / "data/checkpoints"), runs_in(study.mlflow())
    assert "`glotlab upgrade` brings it up to date" in study.run("glotlab", "preset", "--help")
    assert "warning" not in study.run("glotlab", "upgrade")
    assert {path: (study.folder / path).read_bytes() for path in release_files(clone=name == SECOND)} == release_files(
        clone=name == SECOND
    )
    assert (study.folder / "README.md").exists() == (name == SECOND)
    assert not (study.folder / "src/glotlab/lm").exists()
    assert study.run("glotlab", "upgrade") == "The study is up to date.\n"

    # Pruning comes first, since it must know the new keys before any stage has used them.
    study.run("glotlab", "prune")
    output = study.run("dvc", "repro", "surprisal", "ladder")
    assert (trained(output), "Training" in output) == ({"et": 0, "fi": 0}, False)
    assert weights_in(study.folder / "data/checkpoints") == weights
    assert {name.partition("@")[0] for name in read_yaml(study.folder / "dvc.lock")["stages"] if "@" in name} <= {
        "train",
        "source",
    }
    for before in (study.folder / ".git/surprisal").iterdir():
        after = read_table(study.folder / "data/surprisal" / before.name)
        pd.testing.assert_frame_equal(after, read_table(before), rtol=1e-5)

    client = study.mlflow()
    assert [client.get_run(run.info.run_id).data.to_dictionary() for run in runs] == [
        run.data.to_dictionary() for run in runs
    ]
    [recorded] = [run for run in runs if "glotlab.results" in run.data.tags]
    assert [file.path for file in client.list_artifacts(recorded.info.run_id)] == ["comparison.csv"]
    assert "longer" in study.run("dvc", "exp", "list")


@pytest.mark.parametrize("name", [FIRST, SECOND])
def test_the_models_of_an_experiment_and_of_a_run_that_was_never_committed_are_carried_over(name, tmp_path):
    study = stored_study(name, tmp_path)
    units = {unit.name for unit in (study.folder / ".work/v1").iterdir()}
    assert upgrade_here(study).unmatched == 0
    assert units < {unit.name for unit in (study.folder / ".work/v1").iterdir()}  # An earlier commit still finds them.
    study.set({"languages": ["et"], "corpus.files": {}, "ladder.enabled": False})
    for values in {"train.epochs": 3}, {"train.epochs": 2, "corpus.split.seed": 1}:
        study.set(values)
        assert study.plan()["to_train"] == 0


def test_params_yaml_states_what_it_implied_and_keeps_the_rest(first):
    file = first.folder / "params.yaml"
    before, comments = flatten(read_yaml(file)), re.findall("#.*", file.read_text())
    upgrade_here(first)
    stated = read_yaml(file)
    assert before.items() <= flatten(stated).items()
    assert re.findall("#.*", file.read_text()) == comments
    assert (stated["corpus"]["cleaning"]["rules"], stated["corpus"]["split"]["cut_train"]) == ("simple", False)
    assert [stated["train"][key] for key in ("embedding_rate", "momentum", "weight_decay_steps")] == [1, 0.9, None]
    assert (stated["grid"]["ngram"]["redraw_split"], stated["labels"]["catalogue"]) == (False, False)
    assert ("lstm" in stated["grid"], "module" in stated) == (False, False)


def test_the_users_edits_are_kept_or_merged(first):
    edits = {".gitignore": "/private/\n", ".dvc/config": "['remote \"lab\"']\n    url = /mnt/lab\n"}
    for name, added in edits.items():
        write(first.folder / name, (first.folder / name).read_text() + added)
    own = {"README.md": "Mine", "stages/mine.py": "# Mine", "docs/notes.txt": "Mine"}
    for name, content in own.items():
        write(first.folder / name, content)
    assert upgrade_here(first).code.merged == [Path(".gitignore")]
    for name, added in edits.items():
        assert (first.folder / name).read_text() == (ROOT / name).read_text() + added
    assert {name: (first.folder / name).read_text() for name in own} == own
    assert not {*edits, *own} & set(first.run("git", "diff", "--staged", "--name-only").split())


def test_edits_that_cannot_be_merged_stop_it_until_the_user_agrees_and_are_then_copied(first):
    first.edit("src/glotlab/lm/layers.py", "NORM_EPS = ", "NORM_EPS = 2 * ")
    write(first.folder / "CHANGELOG.md", "My study's own")
    mine, before = (
        [(first.folder / name).read_bytes() for name in ("CHANGELOG.md", "src/glotlab/lm/layers.py")],
        state_of(first),
    )
    with pytest.raises(InputError, match=r"--replace-edited.*\n  CHANGELOG.md\n  src/glotlab/lm/layers.py$"):
        upgrade_here(first)
    assert state_of(first) == before
    upgrade_here(first, replace_edited=True)
    assert sorted(files_under(first.folder / "upgrade-backup").values()) == sorted(mine)
    assert not (first.folder / "src/glotlab/lm").exists()


def test_it_can_be_interrupted_anywhere_and_run_again(first, tmp_path, monkeypatch):
    write(first.folder / ".gitignore", (first.folder / ".gitignore").read_text() + "/private/\n")
    writes, naming_file = count(), files.naming_file
    monkeypatch.setattr(files, "naming_file", lambda path: (next(writes), naming_file(path))[1])
    upgrade_here(whole := first.copy(tmp_path / "whole"))
    total = next(writes)

    def interrupted(path):
        if next(writes) == stop:
            raise KeyboardInterrupt
        return naming_file(path)

    monkeypatch.setattr(files, "naming_file", interrupted)
    for stop in 1, 30, total // 3, total // 2, total - 2, total - 1:
        writes, study = count(), first.copy(tmp_path / str(stop))
        with pytest.raises(KeyboardInterrupt):
            upgrade_here(study)
        with pytest.raises(InputError, match="glotlab upgrade"):
            prune(study.folder, ["et", "fi"])
        upgrade_here(study)
        assert state_of(study) == state_of(whole), stop


def test_a_clone_that_pulled_first_gets_its_values_back_and_keeps_its_uncommitted_edits(tmp_path):
    study = stored_study(SECOND, tmp_path)
    for name in map(Path, read_json(RELEASED)["52139e1"]):
        (study.folder / name).unlink(missing_ok=True)
    for name, content in release_files(clone=True).items():
        write(study.folder / name, content)
    study.edit("params.yaml", "  weight_decay: 0.1\n", "  weight_decay: 2\n  weight_decay_steps: 50\n")
    study.edit("params.yaml", "    train: 40\n", "    train: 40\n    cut_train: true\n")
    study.commit()  # This stands for the merge.
    study.set({"distances.wikipedia.contact": "ann@example.invalid"})
    done = upgrade_here(study)
    assert {key: value for key, _, value in done.taken_back} == {
        "train.weight_decay": 0.1,
        "train.weight_decay_steps": None,
        "corpus.split.cut_train": False,
    }
    assert (done.to_train, done.unmatched) == (0, 0)
    assert read_yaml(study.folder / "params.yaml")["distances"]["wikipedia"]["contact"] == "ann@example.invalid"
    study.set({"train.weight_decay": 2})
    assert upgrade_here(study).taken_back == []


def test_a_model_that_is_older_than_its_networks_data_is_not_carried_over(tmp_path):
    study = stored_study(SECOND, tmp_path)
    os.utime(study.folder / "custom/width.txt", (time.time() + 10**9,) * 2)
    assert upgrade_here(study).to_train == 2 * 3


def test_a_text_that_loses_much_and_the_users_own_sections_and_learners_do_not_stop_it(first):
    with (first.folder / "texts/fi/train.txt").open("a") as file:
        file.write(("sana " * 100 + "\n") * 60)
    first.edit("params.yaml", "  ngram:\n", "  unigram: {thetas: [0], seeds: [0]}\n  ngram:\n")
    first.edit("params.yaml", "\nanalysis:\n  learner: transformer", "\nmine: {size: 1}\nanalysis:\n  learner: unigram")
    assert upgrade_here(first).to_train == 0
    stated = read_yaml(first.folder / "params.yaml")
    assert (stated["mine"], stated["analysis"]["learner"]) == ({"size": 1}, "unigram")


def test_a_text_that_is_gone_stops_it_before_the_study_changes(first):
    shutil.rmtree(first.folder / "texts")
    with pytest.raises(InputError, match=r"the models of fi cannot be found without its text: texts/fi does not exist"):
        upgrade_here(first)
    assert set(first.run("git", "diff", "HEAD", "--name-only").split()) == {"texts/fi/test.txt", "texts/fi/train.txt"}


def test_a_half_trained_model_goes_on_from_its_state(first):
    store = WorkStore(first.folder)
    key = read_json(first.folder / "data/checkpoints/et/original_seed0_vocab270/config.json")["glotlab"]["key"]
    shutil.rmtree(first.folder / "data")
    shutil.rmtree(store.folder / key)
    write(store.state_file(key), "half")
    upgrade_here(first)
    [new] = set(store.unfinished.iterdir()) - {store.state_file(key)}
    first.run("dvc", "repro", "train@et")
    config = read_json(first.folder / "data/checkpoints/et/original_seed0_vocab270/config.json")
    assert config["glotlab"]["key"] == new.stem


def test_a_current_study_gets_back_lost_code_and_is_never_taken_back_to_an_older_release(tmp_path):
    create_study((study := Clone(tmp_path)).folder)
    study.edit("params.yaml", "    rules: unicode\n", "")
    (study.folder / "stages/train.py").unlink()
    done = upgrade_here(study)
    assert (list(done.code.written), done.stated) == ([Path("stages/train.py")], [])
    write(study.folder / FILE_LIST, json.dumps(read_json(study.folder / FILE_LIST) | {"version": "10.0.0"}))
    with pytest.raises(InputError, match=r"has glotlab 10\.0\.0, which is newer"):
        upgrade_here(study)


def test_a_value_that_a_later_release_changes_is_written_out(tmp_path):
    create_study((study := Clone(tmp_path)).folder)
    study.edit("params.yaml", "  momentum: 0.5\n", "")
    study.edit("src/glotlab/resources/defaults.yaml", "momentum: 0.5", "momentum: 0.7")
    assert upgrade_here(study).stated == [("train.momentum", None, 0.7)]
