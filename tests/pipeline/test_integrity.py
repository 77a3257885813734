"""Files that were damaged on the remote, or through a hard link, and which DVC itself takes for sound."""

import hashlib
import shutil

from clones import pushed, scored, trained
from glotlab.errors import InputError
from glotlab.pipeline.integrity import verify_inputs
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


def refusal(clone, stage, *arguments):
    """The message with which the stage refuses its inputs, or nothing."""
    with clone.entered():
        try:
            verify_inputs(stage, arguments)
        except InputError as error:
            return str(error)
    return ""


def test_a_corrupt_pull_is_named_and_a_sound_one_mends_it(clone, tmp_path):
    fresh, name = pushed(clone, tmp_path, up_to="tokenizer"), "data/grid/vocabularies.json"
    overwrite(on_remote(clone, name), flipped(sound := (clone.folder / name).read_bytes()))
    fresh.run("dvc", "pull")
    assert (fresh.folder / name).read_bytes() == flipped(sound)
    assert f"dvc.lock: {name}." in fresh.force("tokenizer", status=1)

    overwrite(on_remote(clone, name), sound)
    fresh.run("dvc", "pull", "--force")
    assert (fresh.folder / name).read_bytes() == sound
    fresh.force("tokenizer")
    assert read_yaml(fresh.folder / "dvc.lock") == read_yaml(clone.folder / "dvc.lock")


def test_a_corrupt_checkpoint_and_table_stop_an_experiment_and_cost_one_model(clone, tmp_path):
    fresh = pushed(clone, tmp_path, up_to="analysis")
    weights, table = f"{CHECKPOINT}/model.safetensors", "data/sentences/en.csv"
    for name in weights, table:
        overwrite(on_remote(clone, name), flipped((clone.folder / name).read_bytes()))
    fresh.run("dvc", "pull")
    assert table in fresh.run("dvc", "exp", "run", "-S", "analysis.seed=1", "analysis", status=1)
    assert f"dvc.lock: {weights}." in refusal(fresh, "surprisal")
    output = fresh.run("dvc", "repro", "analysis")
    assert (trained(output), scored(output)) == ({"fi": 1}, ["en"])
    for name in weights, table:
        assert (fresh.folder / name).read_bytes() == (clone.folder / name).read_bytes()


def test_a_damaged_list_of_a_folders_files_is_dropped_from_the_cache(clone):
    listing = read_yaml(clone.folder / "dvc.lock")["stages"]["matrix"]["outs"][0]["md5"]
    (cached,) = (clone.folder / ".dvc/cache").rglob(listing[2:])
    overwrite(cached, b"[]")
    assert (refusal(clone, "features"), cached.exists()) == ("", False)  # The folder's own hash is still right.
    overwrite(clone.folder / "data/matrix/scores.csv", b"")
    assert "dvc.lock: data/matrix." in refusal(clone, "features")


def test_a_cache_that_was_moved_is_found(clone):
    clone.move_cache()
    overwrite(clone.folder / "data/matrix/scores.csv", b"")
    assert "dvc.lock: data/matrix/scores.csv." in refusal(clone, "features")


def test_an_incomplete_pull_is_named(clone):
    (clone.folder / CHECKPOINT / "history.csv").unlink()
    assert f"dvc.lock: {CHECKPOINT}/history.csv." in refusal(clone, "surprisal")
    shutil.rmtree(clone.folder / "data/checkpoints/fi")  # DVC checks out none of an output that it cannot complete.
    (clone.folder / "data/surprisal/fi.csv").unlink()
    assert f"{CHECKPOINT} is missing" in clone.stage("surprisal", status=1)
    assert not (clone.folder / "data/surprisal/fi.csv").exists()


def test_damage_through_a_link_costs_that_model_alone(finished, clone):
    """The work store, the output and DVC's cache are one file, so all three are damaged at once."""
    clone.cut_after("surprisal")
    weights = clone.folder / CHECKPOINT / "model.safetensors"
    overwrite(weights, weights.read_bytes()[:1000])
    assert trained(clone.force("train@fi", "surprisal")) == {"fi": 1}
    assert files_under(clone.folder / "data") == files_under(finished.folder / "data")


def test_what_is_not_the_stages_input_does_not_stop_it(clone):
    """A file that DVC ignores, another language's text, and the output of a language that was taken out."""
    (clone.folder / "data/corpus/fi/.DS_Store").write_text("icons")
    overwrite(next(clone.folder.glob("data/checkpoints/en/*/history.csv")), b"stale")
    clone.set({"languages": ["fi"]})
    assert refusal(clone, "surprisal") == ""
    overwrite(clone.folder / "data/corpus/en/test.txt", b"damaged")
    assert refusal(clone, "train@fi", "fi") == ""
    assert "data/corpus/en/test.txt" in refusal(clone, "train@en", "en")


def test_a_users_own_stages_may_be_written_in_any_of_dvcs_ways_and_are_verified(clone):
    clone.cut_after("tokenizer")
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
    clone.force("counts", "greeting", "listed")
    lines = (clone.folder / "data/corpus/en/test.txt").read_text().count("\n")
    assert int((clone.folder / "lines.txt").read_text().split()[0]) == lines

    # dvc.lock knows `listed` by now, and has never seen `crossed`.
    for stage, name in [("listed@fi", "data/corpus/fi/test.txt"), ("crossed@fi-400", "data/tokenizers/fi/400.json")]:
        overwrite(clone.folder / name, flipped((clone.folder / name).read_bytes()))
        assert f"by the hashes in dvc.lock: {name}." in clone.force(stage, status=1)
    clone.force("listed@en", "crossed@en-400")
