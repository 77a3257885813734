"""Time `dvc repro` in a new clone, stage by stage, for this commit and for another.

python benchmarks/pipeline.py --against REVISION                  # the default run
python benchmarks/pipeline.py --against REVISION --languages 40   # many small languages, with no transformers

Both sides run in this environment, offline, with an empty work store and no compiled kernels. A stage's time is that of
its command, and all the rest is DVC's own. A shared machine's speed drifts by more than the two sides differ, so they
take turns of a few seconds, and each is stopped during the other's.
"""

import argparse
import json
import math
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

ROOT = Path(__file__).resolve().parents[1]
TURN_SECONDS = 3
# DVC runs each stage's command in $SHELL. This one notes the stage and its time.
TIMING_SHELL = """#!/bin/sh
start=$(date +%s.%N)
/bin/sh "$@" || exit
echo "$DVC_STAGE $start $(date +%s.%N)" >> "$STAGE_TIMES"
"""


def with_many_languages(clone: Path, count: int) -> None:
    """The smoke preset's word-order study on copies of the sample's languages, with the n-gram learner alone."""
    preset = "import sys; sys.path.insert(0, 'src'); from glotlab.cli.main import main; main()"
    subprocess.run([sys.executable, "-c", preset, "preset", "smoke"], cwd=clone, check=True, capture_output=True)
    params = (yaml := YAML()).load(clone / "params.yaml")
    texts = sorted((clone / params["corpus"]["path"]).iterdir())
    (clone / "texts").mkdir()
    for number in range(count):
        (clone / f"texts/l{number}.txt.gz").write_bytes(texts[number % len(texts)].read_bytes())
    params["languages"], params["corpus"]["path"] = [f"l{number}" for number in range(count)], "texts"
    params["grid"]["transformer"]["seeds"], params["analysis"]["learner"] = [], "ngram"
    yaml.dump(params, clone / "params.yaml")
    (clone / "dvc.lock").unlink()


class Run:
    """A `dvc repro` in a new clone, which goes on only during its turns."""

    def __init__(self, revision: str, languages: int | None, home: Path) -> None:
        self.clone, self.times, self.log = home / "clone", home / "times", home / "log"
        subprocess.run(["git", "clone", "--quiet", ROOT, self.clone], check=True)
        subprocess.run(["git", "checkout", "--quiet", "--detach", revision], cwd=self.clone, check=True)
        if languages:
            with_many_languages(self.clone, languages)
        (shell := home / "timing-shell").write_text(TIMING_SHELL)
        shell.chmod(0o755)
        env = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
        env |= {"SHELL": str(shell), "STAGE_TIMES": str(self.times), "DVC_SITE_CACHE_DIR": str(home / "dvc")}
        env["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{env['PATH']}"
        command = ["dvc", "repro", *["analysis"] * bool(languages)]
        with self.log.open("w") as log:
            self.process = subprocess.Popen(command, cwd=self.clone, env=env, stdout=log, stderr=log, process_group=0)
        self.send(signal.SIGSTOP)
        self.turns: list[tuple[float, float]] = []

    def send(self, number: signal.Signals) -> None:
        if self.process.returncode is None:
            os.killpg(self.process.pid, number)

    def take_turn(self) -> None:
        start = time.time()
        self.send(signal.SIGCONT)
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(TURN_SECONDS)
        self.send(signal.SIGSTOP)
        self.turns.append((start, time.time()))
        if self.process.returncode:
            sys.exit(f"dvc repro failed in {self.clone}:\n{self.log.read_text()[-2000:]}")

    def seconds_between(self, start: float, end: float) -> float:
        return sum(max(0, min(end, last) - max(start, first)) for first, last in self.turns)

    def figures(self) -> dict[str, Any]:
        seconds, stages = self.seconds_between(0, math.inf), defaultdict[str, float](float)
        for line in self.times.read_text().splitlines():
            stage, start, end = line.rsplit(" ", 2)
            stages[stage.partition("@")[0]] += self.seconds_between(float(start), float(end))
        return {
            "seconds": seconds,
            "dvc_seconds": seconds - sum(stages.values()),
            "stages": dict(stages),
            "dvc_warnings": len(re.findall("^WARNING", self.log.read_text(), re.MULTILINE)),
            "lock_bytes": (self.clone / "dvc.lock").stat().st_size,
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--against", metavar="REVISION", help="the commit to compare with")
    parser.add_argument("--languages", type=int, help="run this many small languages up to the analysis instead")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="leave the finished clones in this new folder")
    parser.add_argument("--json", action="store_true")
    arguments = parser.parse_args()

    runs = {}
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as cleanup:
        for side, revision in {"ours": "HEAD", "baseline": arguments.against}.items():
            if revision:
                (home := Path(arguments.keep or scratch, side).resolve()).mkdir(parents=True)
                runs[side] = Run(revision, arguments.languages, home)
                cleanup.callback(runs[side].send, signal.SIGKILL)
        while unfinished := [run for run in runs.values() if run.process.returncode is None]:
            for run in unfinished:
                run.take_turn()
        results = {side: run.figures() for side, run in runs.items()}
    if arguments.json:
        ratio = {"ratio": results["ours"]["seconds"] / results["baseline"]["seconds"]} if arguments.against else {}
        print(json.dumps(ratio | results, indent=2))
        return
    rows = {side: found.pop("stages") | found for side, found in results.items()}
    print(f"{'':<14}{''.join(f'{side:>10}' for side in rows)}{'ratio' * bool(arguments.against):>8}")
    for name, ours in rows["ours"].items():
        ratio_text = f"{ours / other:8.2f}" if (other := rows.get("baseline", {}).get(name)) else ""
        print(f"{name:<14}{''.join(f'{row.get(name, 0):10,.1f}' for row in rows.values())}{ratio_text}")


if __name__ == "__main__":
    main()
