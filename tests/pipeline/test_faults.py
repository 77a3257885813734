"""Kills, a full disk and damaged files, under the real `dvc repro`."""

import os
import re
import shutil
import signal
import subprocess
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from clones import ran, trained
from support import files_under

# Loaded by every Python process of the clone. It logs each unit that is begun or finished, and strikes at the moment
# that FAULT describes: the nth time that a process is about to rename, link or make a path that matches.
TRIGGER = """
import re, signal, time

def trigger(event, args, seen=[]):
    if event not in ("os.rename", "os.link", "os.mkdir"):
        return
    path = str(args[0] if event == "os.mkdir" else args[1])
    moment = f"{event} {path}"
    if unit := re.search(r"rename .*/v1/(\\w+)$|rename .*/v1/\\.(\\w+)\\.\\w+\\.partial/manifest.json$", moment):
        with open(os.path.join(os.path.dirname(__file__), "units.log"), "a") as log:
            print("finishing" if unit[1] else "made", unit[1] or unit[2], file=log)
    action, nth, pattern = os.environ.get("FAULT", "none 0 $^").split(" ", 2)
    if re.search(pattern, moment):
        seen.append(moment)
        if len(seen) == int(nth) and action == "kill":
            print("killing", flush=True)
            os.killpg(0, signal.SIGKILL)
        elif len(seen) == int(nth):
            print("paused", flush=True)
            time.sleep(600)

sys.addaudithook(trigger)
"""
NEW_UNIT = r"rename .*/v1/.*\.partial/manifest\.json$"  # all its other files are written by then
IN_A_WORKER = "rename .*/unfinished/"  # A worker saves its state, in the middle of its model.
KILLS = [
    (3, "rename data/code/"),
    (2, "rename data/corpus/en/"),
    (4, IN_A_WORKER),
    (3, r"rename .*/v1/.*/model\.safetensors$"),
    (7, "link .*data/checkpoints/"),  # a stage that has all its units, and half its outputs
    (7, r"link .*\.dvc/cache/files/"),  # DVC itself, as it takes those outputs into its cache
    (9, r"rename .*/v1/.*/words\.f64$"),
    (2, "rename data/analysis/"),
    (3, r"rename .*/v1/.*/result\.npy$"),
    (2, "rename plots/"),
    (1, r"rename .*mlflow\.db$"),  # a database that was made but never put in place
    (1, "mkdir .*mlartifacts"),
]


def arm(clone):
    with (clone.network_log.with_name("sitecustomize.py")).open("a") as file:
        file.write(TRIGGER)


def results(folder):
    """The report is left out because it names the commit."""
    found = {f"{top}/{n}": x for top in ("data", "metrics", "plots") for n, x in files_under(folder / top).items()}
    return {
        name: content
        for name, content in found.items()
        if not name.endswith(("tracked.json", "report.html", ".partial"))
    }


def differences(folder, finished):
    ours, theirs = results(folder), results(finished.folder)
    return sorted(name for name in {*ours, *theirs} if ours.get(name) != theirs.get(name))


def forget(clone, output):
    """As if it had never been made: its files go from the workspace, DVC's cache and the work store."""
    gone = {content for name, content in files_under(clone.folder / output).items() if name.suffix == ".safetensors"}
    for file in [*clone.folder.glob(".work/v1/*/*"), *clone.folder.glob(".dvc/cache/files/md5/*/*")]:
        if file.is_file() and file.read_bytes() in gone:
            shutil.rmtree(file.parent) if ".work" in file.parts else file.unlink()
    shutil.rmtree(clone.folder / output)


def test_a_run_that_is_killed_again_and_again_ends_the_same_and_repeats_nothing(clone, finished):
    clone.run("git", "clean", "-dfx", "--exclude=__pycache__")
    clone.run("git", "rm", "-rq", "dvc.lock", "metrics", "plots", ":!plots/templates")
    clone.set({"run.save_minutes": 0})
    arm(clone)
    outputs = []
    for nth, moment in KILLS:
        clone.env["FAULT"] = f"kill {nth} {moment}"
        if moment == IN_A_WORKER:  # This kill takes DVC too. The others take only the stage, or only DVC.
            outputs.append((process := clone.start("dvc", "repro")).communicate()[0])
            assert process.returncode == -signal.SIGKILL
        else:
            outputs.append(clone.run("dvc", "repro", status=1))
        assert "killing" in outputs[-1], (moment, outputs[-1])
    assert "had been killed. Auto removed" in "".join(outputs)  # DVC clears the lock that it left behind.
    del clone.env["FAULT"]
    clone.run("dvc", "repro")
    assert differences(clone.folder, finished) == []
    assert ran(clone.run("dvc", "repro")) == []
    log = [line.split() for line in clone.network_log.with_name("units.log").read_text().splitlines()]
    assert sorted(key for step, key in log if step == "made") == sorted(key for step, key in log if step != "made")
    assert len(log) == 2 * len(list(clone.folder.glob(".work/v1/[!.]*")))

    for leftover in (leftovers := list(clone.folder.rglob("*.partial"))):
        os.utime(leftover, (0, 0))
    assert "Removed half-written files" in clone.run("glotlab", "prune")
    assert not any(map(Path.exists, leftovers))


@pytest.mark.parametrize("name", ["dvc.lock", ".dvc/tmp/rwlock"])
def test_a_file_that_dvc_left_half_written_can_be_deleted(clone, finished, name):
    """DVC writes these two in place."""
    clone.cut_after("surprisal")
    (clone.folder / "data/surprisal/en.csv").unlink()
    text = (clone.folder / name).read_text()
    (clone.folder / name).write_text(text[: text.find("md5:") + 2])
    assert name in clone.run("dvc", "repro", "surprisal", status=1)
    (clone.folder / name).unlink()
    assert trained(clone.run("dvc", "repro", "surprisal")) == {}
    assert differences(clone.folder, finished) == ["data/code/ladder.txt"] * (name == "dvc.lock")  # It was cut.


@pytest.mark.parametrize("victim", ["Ctrl-C", "dvc", "stage"])
def test_no_worker_is_left_behind(clone, victim):
    clone.cut_after("train")
    forget(clone, "data/checkpoints/en")
    clone.set({"run.workers": 2})
    arm(clone)
    clone.env["FAULT"] = f"pause 2 {NEW_UNIT}"
    process = clone.start("dvc", "repro", "--single-item", "train@en")
    del clone.env["FAULT"]
    try:
        assert "paused\n" in iter(process.stdout.readline, "")
        family = psutil.Process(process.pid).children(recursive=True)
        (stage,) = (member for member in family if len(member.children()) == 3)  # two workers and the watchdog
        if victim == "Ctrl-C":
            os.killpg(process.pid, signal.SIGINT)
        else:
            (process if victim == "dvc" else stage).kill()
        output, _ = process.communicate(timeout=300)  # every one of them holds the pipe open while it lives
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
    assert process.returncode != 0
    assert "Traceback" not in output
    if victim == "Ctrl-C":
        assert list(clone.folder.rglob("*.partial")) == []
        assert trained(clone.run("dvc", "repro", "train@en")) == {"en": 3}


@pytest.fixture
def small_disk(clone, tmp_path):
    """Moves the clone onto a file system of its own, which only its commands see. Gives the way to it from here."""
    clone.cut_after("surprisal")
    script = 'mount -t tmpfs -o size=64m tmpfs "$1" && cp -a "$2/." "$1" && echo ready && read -r _'
    original = clone.folder.rename(tmp_path / "original")
    clone.folder.mkdir()
    if not (shutil.which("unshare") and shutil.which("nsenter")):
        pytest.skip("a small disk needs Linux's unshare and nsenter")
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh", clone.folder, original]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as holder:
        if (answer := holder.stdout.readline()) != b"ready\n":
            pytest.skip(f"a tmpfs cannot be mounted here: {answer.decode().strip()}")
        inside = Path(f"/proc/{holder.pid}/root{clone.folder}")
        enter = ["nsenter", f"--target={holder.pid}", "--user", "--mount", "--preserve-credentials"]
        enter += ["sh", "-c", 'cd "$0" && exec "$@"', clone.folder]
        yield SimpleNamespace(folder=inside, run=partial(clone.run, *enter))


def test_a_full_disk_is_named_and_costs_no_finished_model(small_disk, finished):
    model = sum(file.stat().st_blocks * 512 for file in min(small_disk.folder.glob("data/checkpoints/en/*")).iterdir())
    forget(small_disk, "data/checkpoints/en")
    filler = small_disk.folder / "filler"
    filler.write_bytes(bytes(shutil.disk_usage(small_disk.folder).free - int(2.7 * model)))
    output = small_disk.run("dvc", "repro", status=1)
    assert re.search(r"error: .*\.work/.*: No space left on device\. Free some space", output)
    assert list(small_disk.folder.rglob("*.partial")) == []
    with filler.open("ab", buffering=0) as file:
        file.write(bytes(shutil.disk_usage(small_disk.folder).free))
    assert "Kept units" in small_disk.run("glotlab", "prune")  # with not a byte to spare
    filler.unlink()
    assert trained(small_disk.run("dvc", "repro")) == {"en": 2}
    assert differences(small_disk.folder, finished) == []


def weights_in_store(clone, model):
    weights = clone.folder / "data/checkpoints" / model / "model.safetensors"
    (stored,) = (file for file in clone.folder.glob(".work/v1/*/model.safetensors") if file.samefile(weights))
    assert stored.stat().st_nlink == 3  # with DVC's cache
    return stored


def test_truncated_units_are_made_again_and_no_others(clone, finished):
    clone.cut_after("surprisal")
    clone.run("glotlab", "prune")  # a run that is kept between tests also has the units of older code
    (weights := weights_in_store(clone, "en/original_seed0_vocab400")).chmod(0o644)
    arrays = [
        *sorted(clone.folder.glob(".work/v1/*/words.f64"))[::9],
        *sorted(clone.folder.glob(".work/v1/*/*.npy"))[::9],
    ]
    for file in weights, *arrays[::2], *(file.with_name("manifest.json") for file in arrays[1::2]):
        os.truncate(file, 20)
    arm(clone)
    assert trained(clone.run("dvc", "repro")) == {"en": 1}
    tables = list(clone.folder.glob(".work/v1/*/data"))
    for folder in *tables, clone.folder / ".dvc/cache":
        shutil.rmtree(folder)  # Whole tables would spare the stage its n-grams.
    for stage in "surprisal", "robustness", "lolo", "experiments":
        clone.stage(stage)
    assert differences(clone.folder, finished) == []
    made = re.findall(r"made (\w+)", clone.network_log.with_name("units.log").read_text())
    assert sorted(made) == sorted(file.parent.name for file in (weights, *arrays, *tables))


def test_weights_that_were_cut_while_read_only_are_found_by_prune(clone, finished):
    """As by a failing disk. DVC never looks into such a file, and would restore it from its cache as it is."""
    clone.cut_after("surprisal")
    (weights := weights_in_store(clone, "fi/original_seed0_vocab400")).chmod(0o644)
    os.truncate(weights, 20)
    weights.chmod(0o444)
    assert "Removed damaged units: 1\n" in clone.run("glotlab", "prune")
    assert trained(clone.run("dvc", "repro")) == {"fi": 1}
    assert differences(clone.folder, finished) == []


def test_a_new_theta_mends_the_store_from_sound_checkpoints_and_the_checkpoints_from_training(clone, finished):
    clone.cut_after("train")
    linked, copied = (weights_in_store(clone, f"en/{name}_seed0_vocab400") for name in ("original", "reverse"))
    linked.chmod(0o644)
    os.truncate(linked, 20)
    linked.chmod(0o444)
    copied.unlink()
    copied.write_bytes(b"cut short, where data/ has a copy of its own")
    clone.set({"grid.transformer.thetas": [0, 1, 2]})
    assert trained(clone.run("dvc", "repro", "train@en")) == {"en": 2}  # the new one, and the one with no sound copy
    checkpoints = "data/checkpoints/en"
    assert files_under(finished.folder / checkpoints).items() < files_under(clone.folder / checkpoints).items()


def test_a_newer_work_store_stops_the_run_at_its_first_stage(clone):
    clone.cut_after("train")
    (clone.folder / ".work/v2").mkdir()
    clone.set({"train.epochs": 2})
    output = clone.run("dvc", "repro", status=1)
    assert (ran(output), ".work/v2 has format 2" in output) == (["check"], True)
