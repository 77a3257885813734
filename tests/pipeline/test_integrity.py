"""Files that were damaged on the remote, or through a hard link, and which DVC itself takes for sound."""

import hashlib

import pytest

from clones import pushed, trained
from glotlab.pipeline.params import read_yaml
from support import files_under

CHECKPOINT = "data/checkpoints/fi/original_seed0_vocab400"


def on_remote(clone, name):
    md5 = hashlib.md5((clone.folder / name).read_bytes()).hexdigest()
    return clone.folder.parents[1] / "remote/files/md5" / md5[:2] / md5[2:]


def overwrite(file, content):
    """In place, and read-only again afterwards, as a failing disk would leave it."""
    file.chmod(0o644)
    file.write_bytes(content)
    file.chmod(0o444)


def flipped(content):
    """One bit, of the last weight or of a digit of the last number. The file still parses."""
    return content[:-3] + bytes([content[-3] ^ 1]) + content[-2:]


@pytest.mark.parametrize(
    ("name", "stage"),
    [
        (f"{CHECKPOINT}/model.safetensors", "surprisal@fi"),
        ("data/grid/vocabularies.json", "tokenizer@fi"),
    ],
)
def test_a_corrupt_pull_is_named_and_a_sound_one_mends_it(clone, tmp_path, name, stage):
    fresh = pushed(clone, tmp_path, up_to="surprisal")
    overwrite(on_remote(clone, name), flipped(sound := (clone.folder / name).read_bytes()))
    fresh.run("dvc", "pull")
    assert (fresh.folder / name).read_bytes() == flipped(sound)
    output = fresh.force(stage, status=1)
    assert f"damaged or incomplete, by the hashes in dvc.lock: {name}." in output

    overwrite(on_remote(clone, name), sound)
    fresh.run("dvc", "pull", "--force")
    assert (fresh.folder / name).read_bytes() == sound
    fresh.force(stage)
    assert read_yaml(fresh.folder / "dvc.lock") == read_yaml(clone.folder / "dvc.lock")


def test_one_corrupt_checkpoint_costs_one_model(clone, tmp_path):
    fresh = pushed(clone, tmp_path, up_to="surprisal")
    name = f"{CHECKPOINT}/model.safetensors"
    overwrite(on_remote(clone, name), flipped((clone.folder / name).read_bytes()))
    fresh.run("dvc", "pull")
    fresh.force("surprisal@fi", status=1)
    assert trained(fresh.run("dvc", "repro", "train@fi")) == {"fi": 1}
    assert (fresh.folder / name).read_bytes() == (clone.folder / name).read_bytes()


def test_a_corrupt_pull_stops_an_experiment_and_is_made_again(clone, tmp_path):
    fresh = pushed(clone, tmp_path, up_to="analysis")
    name = "data/sentences/fi.csv"
    overwrite(on_remote(clone, name), flipped((clone.folder / name).read_bytes()))
    fresh.run("dvc", "pull")
    assert name in fresh.run("dvc", "exp", "run", "-S", "analysis.seed=1", "analysis", status=1)
    assert trained(fresh.run("dvc", "repro", "analysis")) == {}
    assert (fresh.folder / name).read_bytes() == (clone.folder / name).read_bytes()


def test_a_damaged_list_of_a_folders_files_is_dropped_from_the_cache(clone):
    listing = read_yaml(clone.folder / "dvc.lock")["stages"]["matrix"]["outs"][0]["md5"]
    (cached,) = (clone.folder / ".dvc/cache").rglob(listing[2:])
    overwrite(cached, b"[]")
    overwrite(clone.folder / "data/matrix/scores.csv", b"")
    clone.env["DVC_STAGE"] = "features"
    assert "by the hashes in dvc.lock: data/matrix." in clone.stage("features", status=1)
    assert not cached.exists()


def test_an_incomplete_pull_is_named(clone, tmp_path):
    fresh = pushed(clone, tmp_path, up_to="surprisal")
    on_remote(clone, name := f"{CHECKPOINT}/history.csv").unlink()
    fresh.run("dvc", "pull", status=1)
    assert name in fresh.run("dvc", "status", "--cloud")
    fresh.run("dvc", "checkout", status=1)  # of all that did arrive
    assert f"{CHECKPOINT} is missing" in fresh.force("surprisal@fi", status=1)
    assert not (fresh.folder / "data/surprisal/fi.csv").exists()


def test_damage_through_a_link_costs_that_model_alone(finished, clone):
    """The work store, the output and DVC's cache are one file, so all three are damaged at once."""
    clone.cut_after("surprisal")
    weights = clone.folder / CHECKPOINT / "model.safetensors"
    overwrite(weights, weights.read_bytes()[:1000])
    assert trained(clone.force("train@fi", "surprisal@fi")) == {"fi": 1}
    assert files_under(clone.folder / "data") == files_under(finished.folder / "data")


def test_what_is_not_the_stages_input_does_not_stop_it(clone):
    """A file that DVC ignores, and the output of a language that was taken out."""
    clone.cut_after("vocabulary")
    (clone.folder / "data/corpus/fi/.DS_Store").write_text("icons")
    clone.edit(".dvcignore", "__pycache__", "__pycache__\n.DS_Store")
    clone.set({"languages": ["fi"]})
    overwrite(clone.folder / "data/corpus/en/test.txt", b"stale")
    assert "Running stage 'vocabulary'" in clone.run("dvc", "repro", "vocabulary")


def test_a_users_own_stages_may_be_written_in_any_of_dvcs_ways_and_are_verified(clone):
    clone.cut_after("vocabulary")
    own = """
  counts:
    foreach: {words: -w, lines: -l}
    do:
      cmd: wc ${item} data/corpus/en/test.txt > ${key}.txt
      deps: [data/corpus/en]
      outs: ["${key}.txt"]
  greeting:
    matrix: {language: "${languages}"}
    cmd: ["echo ${item.language}"]
  listed:
    foreach: [en, fi]
    do:
      cmd: python -m stages mine ${item}
      deps: ["data/corpus/${item}/test.txt"]
  crossed:
    matrix: {language: [en, fi], size: [400]}
    cmd: python -m stages mine ${item.language} ${item.size}
    deps: ["data/tokenizers/${item.language}/${item.size}.json"]
"""
    (clone.folder / "stages/mine.py").write_text("def main(*arguments): pass")
    clone.edit("dvc.yaml", "stages:\n", f"stages:{own}")
    clone.force("counts", "greeting", "listed", "vocabulary")
    lines = (clone.folder / "data/corpus/en/test.txt").read_text().count("\n")
    assert int((clone.folder / "lines.txt").read_text().split()[0]) == lines

    # dvc.lock knows `listed` by now, and has never seen `crossed`.
    for stage, name in [("listed@fi", "data/corpus/fi/test.txt"), ("crossed@fi-400", "data/tokenizers/fi/400.json")]:
        overwrite(clone.folder / name, flipped((clone.folder / name).read_bytes()))
        assert f"by the hashes in dvc.lock: {name}." in clone.force(stage, status=1)
    clone.force("listed@en", "crossed@en-400")
