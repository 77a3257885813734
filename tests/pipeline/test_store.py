import csv
import errno
import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from subprocess import PIPE, Popen

import pytest

from glotlab.errors import InputError, exit_on_bad_input
from glotlab.pipeline.executors import Inline
from glotlab.pipeline.stage import running, stamp_outputs
from glotlab.pipeline.store import WorkStore, work_key
from support import ROOT, files_under, glotlab

FILES = {"a.bin": b"first", "b.bin": b"second"}

# Each writer's bytes differ, as two GPUs' would. What it links must still come from one writer.
WRITER = """
import sys
from pathlib import Path
from glotlab.pipeline.store import WorkStore

store, name = WorkStore(Path(sys.argv[1])), sys.argv[2]
print(flush=True)
input()
for key in map(str, range(30)):
    store.put(key, dict.fromkeys("abc", name.encode() * 1000))
    assert store.has(key)
    store.link(key, Path(sys.argv[1], name, key))
"""


def test_tasks_that_run_in_the_calling_process_are_kept_up_to_an_interruption(tmp_path):
    def interrupted():
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        (store := WorkStore(tmp_path)).compute_missing({"first": lambda: FILES, "second": interrupted}, Inline())
    assert (store.has("first"), store.has("second")) == (True, False)


def test_the_store_links_what_it_was_given(tmp_path):
    store, key = WorkStore(tmp_path), work_key(a=1, b=2)
    assert key == work_key(b=2, a=1) != work_key(a=2, b=1)
    assert not store.has(key)
    store.put(key, FILES)
    store.link(key, tmp_path / "out")
    assert store.has(key)
    assert {str(name): content for name, content in files_under(tmp_path / "out").items()} == FILES
    assert (tmp_path / "out/a.bin").samefile(store.folder / key / "a.bin")


@pytest.mark.parametrize("name", ["b.bin", "manifest.json"])
@pytest.mark.parametrize("damage", [os.remove, lambda path: os.truncate(path, 3)], ids=["missing", "truncated"])
def test_a_damaged_unit_is_made_again(tmp_path, name, damage):
    store = WorkStore(tmp_path)
    store.put("key", FILES)
    damage(store.folder / "key" / name)
    assert not store.has("key")
    store.put("key", FILES)
    assert store.has("key")


def test_writers_of_one_unit_all_get_the_same_files(tmp_path):
    writers = [Popen([sys.executable, "-c", WRITER, tmp_path, name], stdin=PIPE, stdout=PIPE) for name in "xyz"]
    for writer in writers:
        writer.stdout.readline()
    with ThreadPoolExecutor(3) as threads:
        list(threads.map(lambda writer: writer.communicate(b"\n"), writers))
    assert [writer.returncode for writer in writers] == [0, 0, 0]
    for key in map(str, range(30)):
        assert len({(tmp_path / name / key / file).read_bytes() for name in "xyz" for file in "abc"}) == 1
    assert len(list(WorkStore(tmp_path).folder.iterdir())) == 30


def test_replacing_a_damaged_unit_does_not_write_through_its_links(tmp_path):
    store = WorkStore(tmp_path)
    store.put("key", FILES)
    store.link("key", tmp_path / "out")
    (tmp_path / "out/a.bin").chmod(0o444)  # as DVC's cache has it
    (store.folder / "key/b.bin").unlink()
    store.put("key", {"a.bin": b"other"})
    assert ((tmp_path / "out/a.bin").read_bytes(), store.read("key", "a.bin")) == (b"first", b"other")


@pytest.mark.parametrize("name", ["a.bin", "manifest.json"])
def test_zeros_of_the_right_length_as_after_a_power_cut_do_not_count(tmp_path, name):
    store = WorkStore(tmp_path)
    store.put("key", FILES)
    (file := store.folder / "key" / name).write_bytes(bytes(file.stat().st_size))
    assert not store.has("key")


def test_every_file_is_on_the_disk_before_the_unit_appears(tmp_path, monkeypatch):
    store, synced = WorkStore(tmp_path), {}
    monkeypatch.setattr(os, "fsync", lambda fd: synced.update({os.fstat(fd).st_ino: (store.folder / "key").exists()}))
    store.put("key", FILES)
    assert synced == {file.stat().st_ino: False for file in (store.folder / "key").iterdir()}


def test_a_full_disk_is_named_and_leaves_nothing_behind(tmp_path, monkeypatch):
    def fill(path, content):
        if content == b"second":
            raise OSError(errno.ENOSPC, "No space left on device")
        path.write_text("whole")

    monkeypatch.setattr(Path, "write_bytes", fill)
    store = WorkStore(tmp_path)
    with pytest.raises(SystemExit, match=r"b\.bin: No space left on device\. Free some"), exit_on_bad_input():
        store.put("key", FILES)
    assert list(store.folder.iterdir()) == []


def test_a_unit_of_format_1_opens(tmp_path):
    """These names and bytes are in users' stores. They must open in every later release."""
    assert work_key(seed=0, theta=-0.28) == "ca853be78b07e19a589d85019614d8a905e116e19731e7d40c49a36007f2514e"
    digest = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"
    (unit := tmp_path / ".work/v1/key").mkdir(parents=True)
    (unit / "a.bin").write_bytes(b"abc")
    (unit / "manifest.json").write_text(json.dumps({"format": 1, "sha256": {"a.bin": digest}}))
    assert WorkStore(tmp_path).has("key")
    assert WorkStore(tmp_path).read("key", "a.bin") == b"abc"


def test_a_checkpoint_of_format_1_scores_as_it_did(tmp_path):
    """Never write this checkpoint again: it stands for those that users hold. `transformers` gave the total."""
    (tmp_path / "text").write_text("The debate is closed.")
    rows = glotlab("score", ROOT / "tests/formats/checkpoint-1", tmp_path / "text", "--end-token").stdout.splitlines()
    assert sum(float(row["surprisal"]) for row in csv.DictReader(rows)) == pytest.approx(54.09644, abs=1e-4)


def test_a_newer_store_is_refused(tmp_path):
    (tmp_path / ".work/v2").mkdir(parents=True)
    with pytest.raises(InputError, match=r"\.work/v2 has format 2, and this glotlab reads up to 1\. Use the newer"):
        WorkStore(tmp_path)


def test_a_newer_unit_is_refused_and_never_replaced(tmp_path):
    store = WorkStore(tmp_path)
    store.put("key", FILES)
    (store.folder / "key/manifest.json").write_text('{"format": 2, "sha256": 7}')
    before = files_under(store.folder)
    for use in store.has, lambda key: store.put(key, FILES), lambda key: store.link(key, tmp_path / "out"):
        with pytest.raises(InputError, match=r"manifest\.json has format 2"):
            use("key")
    assert files_under(store.folder) == before


def test_no_stage_reads_newer_tables(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("DVC_ROOT", raising=False)
    stamp_outputs()
    stamp = tmp_path / "data/code/format.json"
    with running("analysis"):
        assert json.loads(stamp.read_text()) == {"format": 1}
    stamp.write_text('{"format": 2}')
    with pytest.raises(InputError, match=r"format\.json has format 2"), running("analysis"):
        pass
