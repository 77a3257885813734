"""Time `dvc repro` in a new clone, stage by stage, for this commit and for another, one after the other.

python benchmarks/pipeline.py --against REVISION                  # the default run
python benchmarks/pipeline.py --against REVISION --languages 40   # many small languages, with no transformers

Both sides run in this environment, offline, with an empty work store and no compiled kernels. A stage's time is that of
its command, and all the rest is DVC's own.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

ROOT = Path(__file__).resolve().parents[1]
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


def time_revision(revision: str, languages: int | None, home: Path) -> dict[str, Any]:
    clone, shell, times = home / "clone", home / "timing-shell", home / "times"
    subprocess.run(["git", "clone", "--quiet", ROOT, clone], check=True)
    subprocess.run(["git", "checkout", "--quiet", "--detach", revision], cwd=clone, check=True)
    if languages:
        with_many_languages(clone, languages)
    shell.write_text(TIMING_SHELL)
    shell.chmod(0o755)
    env = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    env |= {"SHELL": str(shell), "STAGE_TIMES": str(times), "DVC_SITE_CACHE_DIR": str(home / "dvc")}
    env["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{env['PATH']}"

    started = time.perf_counter()
    done = subprocess.run(
        ["dvc", "repro", *["analysis"] * bool(languages)], cwd=clone, env=env, capture_output=True, text=True
    )
    seconds = time.perf_counter() - started
    if done.returncode:
        sys.exit(f"dvc repro failed at {revision}:\n{done.stderr[-2000:]}")
    stages = Counter[str]()
    for line in times.read_text().splitlines():
        stage, start, end = line.rsplit(" ", 2)
        stages[stage.partition("@")[0]] += float(end) - float(start)  # type: ignore[assignment]
    return {
        "seconds": seconds,
        "dvc_seconds": seconds - stages.total(),
        "stages": dict(stages),
        "dvc_warnings": len(re.findall("^WARNING", done.stderr, re.MULTILINE)),
        "lock_bytes": (clone / "dvc.lock").stat().st_size,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--against", metavar="REVISION", help="the commit to compare with")
    parser.add_argument("--languages", type=int, help="run this many small languages up to the analysis instead")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="leave the finished clones in this new folder")
    parser.add_argument("--json", action="store_true")
    arguments = parser.parse_args()

    results = {}
    with tempfile.TemporaryDirectory() as scratch:
        for side, revision in {"ours": "HEAD", "baseline": arguments.against}.items():
            if revision:
                (home := Path(arguments.keep or scratch, side).resolve()).mkdir(parents=True)
                results[side] = time_revision(revision, arguments.languages, home)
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
