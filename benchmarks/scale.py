"""Time and memory of the paper preset's preparation and of the n-gram learner, at a tenth of its size and in full.

The corpus is made by recombining the embedded English sample, packed like OPUS's zip and served on loopback. The
real stages then run through DVC in a temporary copy of the project.

    python benchmarks/scale.py [--lines N] [--json]
"""

import argparse
import functools
import gzip
import hashlib
import http.server
import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import time
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.sax.saxutils import escape

import numpy as np
from ruamel.yaml import YAML

from glotlab.pipeline.presets import Preset, StudyName, apply_preset

ROOT = Path(__file__).resolve().parents[1]
PREPARATION = ["download", "corpus", "tokenizer", "permutations", "vocabulary"]
DOCUMENT_LINES = 250

ONE_VARIANT = """
import json, time
from glotlab.learners.ngram import KneserNey, Ngram
from glotlab.order.permutations import Permuter
from glotlab.order.variants import Variant
from glotlab.pipeline.files import read_sentences, read_text
from glotlab.text.tokenizer import encode, parse_tokenizer

tokenizer = parse_tokenizer(read_text("data/tokenizers/en/16000.json"))
train, test = (encode(tokenizer, read_sentences(f"data/corpus/en/{split}.txt")) for split in ("train", "test"))
permuter, started = Permuter(Variant("mallows", 0.0, 0), "en"), time.perf_counter()
{work}
print(json.dumps({"variant_seconds": round(time.perf_counter() - started, 1), "tokens": len(train.ids)}))
"""
WORK = {
    "encode and permute": "permuter.permute(train, 'train')",
    "encode and n-gram": (
        "model = KneserNey.count(permuter.permute(train, 'train'), tokenizer.get_vocab_size(), Ngram(3, 0.75)); "
        "model.token_nats(permuter.permute(test, 'test'))"
    ),
}


def recombined(count: int) -> Iterator[str]:
    """Splice two sentences, and glue two of their words now and then, so that the vocabulary keeps growing."""
    text = gzip.decompress((ROOT / "src/glotlab/resources/europarl-sample/en.txt.gz").read_bytes()).decode()
    sentences, rng = [line.split() for line in text.split("\n")[:-1]], np.random.default_rng(0)
    for a, b, glue in rng.integers(len(sentences), size=(count, 3)).tolist():
        words = sentences[a][: 2 + len(sentences[a]) * 3 // 5] + sentences[b][len(sentences[b]) // 2 :]
        if glue % 4 == 0:
            words[glue % len(words)] += sentences[glue][-1]
        yield " ".join(words)


def pack(path: Path, lines: int) -> None:
    sentences = recombined(lines)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for number in range(lines // DOCUMENT_LINES):
            body = "".join(f'<s id="{i}">{escape(next(sentences))}</s>\n' for i in range(DOCUMENT_LINES))
            xml = f'<?xml version="1.0" encoding="utf-8"?>\n<document>\n<P id="1">\n{body}</P>\n</document>\n'
            archive.writestr(f"Europarl/raw/en/ep-{number:05}.xml", xml)


def measure(folder: Path, *command: str) -> dict[str, Any]:
    """Wall time, and the peak memory of the largest process."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    started = time.perf_counter()
    with subprocess.Popen(command, cwd=folder, env=os.environ | {"PATH": path}, stdout=subprocess.PIPE) as process:
        output = process.stdout.read() if process.stdout else b""
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{' '.join(command)} failed")
    reported = json.loads(output) if output.startswith(b"{") else {}
    return {
        "seconds": round(time.perf_counter() - started, 1),
        "gigabytes": round(usage.ru_maxrss / 976_562, 2),
    } | reported


def edit_params(folder: Path, **values: object) -> None:
    params = YAML().load(folder / "params.yaml")
    for key, value in values.items():
        *sections, last = key.split("__")
        functools.reduce(lambda section, name: section[name], sections, params)[last] = value
    YAML().dump(params, folder / "params.yaml")


def run(folder: Path, lines: int, train: int) -> dict[str, dict[str, Any]]:
    served, study = folder / "served", folder / "study"
    served.mkdir()
    pack(served / "en.zip", lines)
    for name in "src", "stages":
        shutil.copytree(ROOT / name, study / name)
    for name in "dvc.yaml", "params.yaml", ".dvcignore", ".gitignore":
        shutil.copy(ROOT / name, study)
    (study / ".dvc").mkdir()
    shutil.copy(ROOT / ".dvc/config", study / ".dvc")
    subprocess.run(["git", "init", "-q"], cwd=study, check=True)

    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=served)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        content, url = (served / "en.zip").read_bytes(), f"http://127.0.0.1:{server.server_port}/en.zip"
        row = f"en\t{url}\t{len(content)}\t{hashlib.sha256(content).hexdigest()}"
        (study / "manifest.tsv").write_text(f"language\turl\tbytes\tsha256\n{row}\n")
        del content
        apply_preset(study / "params.yaml", Preset.paper, StudyName.order)
        edit_params(study, languages=["en"], download__manifest="manifest.tsv", corpus__split__train=train)
        measure(study, "dvc", "repro", "grid")
        results = {stage: measure(study, "dvc", "repro", stage) for stage in PREPARATION}
        server.shutdown()
    for name, work in WORK.items():
        results[name] = measure(study, sys.executable, "-c", ONE_VARIANT.replace("{work}", work))
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--lines", type=int, default=700_000, help="of the full corpus; Europarl's English has 2.46M")
    parser.add_argument("--json", action="store_true")
    arguments = parser.parse_args()
    results = {}
    for name, share in ("tenth", 10), ("full", 1):
        with tempfile.TemporaryDirectory() as folder:
            results[name] = run(Path(folder), max(arguments.lines // share, 75_000), 650_000 // share)
    if arguments.json:
        print(json.dumps(results))
        return
    for size, steps in results.items():
        for step, figures in steps.items():
            print(f"{size:6} {step:20}", ", ".join(f"{value:,} {unit}" for unit, value in figures.items()))


if __name__ == "__main__":
    main()
