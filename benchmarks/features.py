"""The time and peak memory of each command and each public function, at a usual size and at ten times that.

    python benchmarks/features.py [--json] [--keep FOLDER] [NAME...]

A NAME is a feature, or a pattern such as 'rank*'. Each run is a new process, timed from its start to its exit. Its
memory is that of its largest process. The inputs are made up from a seed, and the runs have a cache folder of their
own. A feature whose download or pretrained model cannot be had is skipped, with the reason.
"""

import argparse
import itertools
import json
import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import nullcontext
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from string import Template
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scale import made_up_sentences

from glotlab.languages.catalogue import load_catalogue
from glotlab.languages.names import Language, resolve
from glotlab.pipeline.new_study import create_study
from glotlab.pipeline.presets import write_params, yaml_editor
from glotlab.pipeline.store import WorkStore, work_key
from glotlab.ranking.baselines import fusion
from glotlab.seeds import stream
from glotlab.transfer.evidence import Evidence


class Feature(NamedTuple):
    """`$text` and the like stand for what the method of that name in `Inputs` makes. Python gets it as a string."""

    size: int | None  # The usual one. A feature with no size runs once.
    unit: str
    command: str = ""  # The arguments of `glotlab`.
    python: str = ""  # A call of one of its functions.
    setup: str = ""  # Python that runs once, untimed, to fill the caches. If it fails, the feature is skipped.
    cold: str = ""  # The files that are removed from the cache before each run.


GPT2, XLMR = "distilbert/distilgpt2", "FacebookAI/xlm-roberta-base"
FETCH = "from glotlab.pipeline.hub import model_folder; model_folder({!r})".format
KERNELS = "glotlab.train($text, settings={'max_steps': 2})"
MODEL = "glotlab.train($text, settings={'max_steps': 20}).save('../model')"
PLAN = "import subprocess; subprocess.run(['glotlab', 'plan'], cwd=$study, check=True)"
TREE_RULES = ["head_first", "head_last", "shuffle_dependents", "swap_amod"]
FEATURES = {
    "rank": Feature(None, "ATLAS's table", "rank Faroese", "rank('Faroese')"),
    "rank-first": Feature(None, "an empty cache", "rank Faroese", cold="languages-*"),
    "rank-task": Feature(None, "published tables", "rank fo --task pos", setup="glotlab.rank('fo', task='pos')"),
    "rank-table": Feature(4000, "pairs", "rank Faroese --matrix $scores", "rank('Faroese', matrix=$scores)"),
    "choose": Feature(5, "targets", "choose $codes --count 3", "choose($codes.split(), 3)"),
    "compare": Feature(10, "languages, all pairs", "compare $codes", "compare($codes.split())"),
    "evaluate": Feature(400, "pairs", "evaluate $scores", "evaluate($scores)", "glotlab.evaluate($scores)"),
    "probe": Feature(
        1,
        "sources of 500 words",
        "probe $target $sources --task pos --words 500",
        "probe($target, $sources.split(), task='pos', words=500)",
        FETCH(XLMR),
        cold="vectors/*",
    ),
    "curve": Feature(10_000, "sentences, 9 n-grams", "curve $text", "curve($text)"),
    "curve-trees": Feature(10_000, "trees, 4 tree rules", " --perturbation ".join(["curve $treebank", *TREE_RULES])),
    "curve-transformer": Feature(
        500, "sentences, 3 models", "curve $text --theta 0 --learner transformer", "", KERNELS
    ),
    "curve-lstm": Feature(500, "sentences, 3 models", "curve $text --theta 0 --learner lstm"),
    "curve-pretrained": Feature(
        8, "sentences, 3 orders", f"curve $text --theta 0 --pretrained {GPT2}", "", FETCH(GPT2)
    ),
    "explain": Feature(10_000, "sentences", "explain $text", "explain($text)"),
    "freedom": Feature(5000, "trees", "freedom $treebank", "freedom($treebank)"),
    "perturb": Feature(10_000, "sentences", "perturb $text --theta 0", "perturb($text, theta=0)"),
    "train": Feature(600, "sentences, transformer", python="train($text)", setup=KERNELS),
    "score": Feature(1000, "sentences, transformer", "score ../model $text", "score('../model', $text)", MODEL),
    "score-pretrained": Feature(25, "sentences", f"score {GPT2} $text", setup=FETCH(GPT2)),
    "pairs": Feature(1000, "pairs, transformer", "pairs ../model $pairs", "pairs('../model', $pairs)", MODEL),
    "pairs-pretrained": Feature(15, "pairs", python=f"pairs({GPT2!r}, $pairs)", setup=FETCH(GPT2)),
    "init": Feature(None, "a new study", "init new-study"),
    "preset": Feature(None, "a new study", "$study preset paper"),
    "plan": Feature(1600, "sentences in each of 10 languages", "$study plan", setup=PLAN),
    "upgrade": Feature(None, "a study that is up to date", "$study upgrade"),
    "prune": Feature(200, "stored results", "$store prune"),
}
# This starts each run. A process inherits the peak memory of its parent, so the parent must be small.
LAUNCHER = """
import json, os, subprocess, sys, time
start = time.perf_counter()
_, status, used = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)
peak = used.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
print(json.dumps([time.perf_counter() - start, used.ru_utime + used.ru_stime, peak / 1e6]))
sys.exit(bool(status))
"""
MEASURES = ["seconds", "cpu_seconds", "megabytes"]
TAGS = [("NOUN", "nsubj"), ("NOUN", "obj"), ("ADJ", "amod"), ("DET", "det"), ("ADP", "case"), ("VERB", "advcl")]
CROSSING_SHARE = 0.1  # Of the trees.


class Inputs:
    """Each public method makes an input of a size, and returns what to put in the command."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._source = folder, made_up_sentences("en")
        self._drawn: list[str] = []

    def text(self, size: int) -> str:
        return self._write(f"text-{size}.txt", iter(self._sentences(size)))

    def treebank(self, size: int) -> str:
        return self._write(f"trees-{size}.conllu", _conllu(self._sentences(size)))

    def pairs(self, size: int) -> str:
        """The bad sentence has one word of the good one twice."""
        rng, rows = stream("features", "pairs"), []
        for good in self._sentences(size):
            place = rng.integers(len(words := good.split()))
            rows.append(json.dumps({"good": good, "bad": " ".join(words[: place + 1] + words[place:])}))
        return self._write(f"pairs-{size}.jsonl", iter(rows))

    def target(self, size: int) -> str:
        return self._tagged(0)

    def sources(self, size: int) -> str:
        return " ".join(map(self._tagged, range(1, size + 1)))

    def codes(self, size: int) -> str:
        return " ".join(language.code for language in self._languages[:size])

    def scores(self, size: int) -> str:
        """A full, square table of about this many pairs. A score is a level for each end, similarity and noise."""
        languages = {language.code: language for language in self._languages[: round(size**0.5 + 0.5)]}
        pairs = pd.DataFrame(itertools.permutations(languages, 2), columns=["source", "target"])
        evidence, rng = Evidence(languages), stream("features", "scores")
        (source, target), levels = evidence.ends(pairs), rng.normal(size=(2, len(languages)))
        scores = 40 + 4 * levels[0, source] + 12 * levels[1, target] + 30 * fusion(evidence, pairs)
        pairs["score"] = (scores + rng.normal(0, 3, len(pairs))).round(2)
        return self._write(f"scores-{size}.csv", iter(pairs.to_csv(index=False).splitlines()))

    def study(self, size: int | None) -> str:
        """The default study. With a size, it trains on so many made-up sentences in each language."""
        if not (study := self.folder / "study").exists():
            create_study(study)
        subprocess.run(["git", "checkout", "--quiet", "params.yaml"], cwd=study, check=True)
        if size:
            params, lines = yaml_editor().load(study / "params.yaml"), size + 400
            for number, language in enumerate(params["languages"], start=1):
                own = self._sentences(number * lines)[-lines:]
                params["corpus"]["files"][language] = self._write(f"{language}-{size}.txt", iter(own))
            params["corpus"]["split"]["train"] = size
            write_params(study / "params.yaml", params)
        return str(study)

    def store(self, size: int) -> str:
        """The default study, with so many stored results that it does not use."""
        (store := WorkStore(Path(study := self.study(None)))).write_format()
        for number in range(size):
            store.put(work_key(number=number), {"nats.f64": stream("features", number).bytes(40_000)}, durable=False)
        return study

    @cached_property
    def _languages(self) -> list[Language]:
        known = (resolve(code).language for code in load_catalogue()["languages"])
        placed = (language for language in known if language.iso639_3 and language.latitude is not None)
        return sorted(placed, key=lambda language: -(language.wikipedia_articles or 0))

    def _sentences(self, count: int) -> list[str]:
        """All have 4 to 60 words."""
        usable = (sentence for sentence in self._source if 3 <= sentence.count(" ") < 60)
        self._drawn += itertools.islice(usable, max(0, count - len(self._drawn)))
        return self._drawn[:count]

    def _tagged(self, number: int) -> str:
        own = [" ".join(sentence.split()[:10]) for sentence in self._sentences(60 * (number + 1))[-60:]]
        return self._write(f"{self._languages[number].code}_tagged.conllu", _conllu(own))

    def _write(self, name: str, lines: Iterator[str]) -> str:
        if not (path := self.folder / name).exists():
            path.write_text("\n".join([*lines, ""]), "utf-8")
        return f"../{name}"


def _conllu(sentences: list[str]) -> Iterator[str]:
    """Random trees. The head of a span is any of its words, and heads what is left on either side in short spans."""
    rng = stream("features", "trees")
    for number, sentence in enumerate(sentences):
        words = sentence.split()
        heads, spans, draws = [0] * len(words), [(0, len(words), 0)], iter(rng.random(3 * len(words)).tolist())
        while spans:
            start, end, parent = spans.pop()
            heads[head := start + int(next(draws) * (end - start))] = parent
            for first, last in (start, head), (head + 1, end):
                cut = first + int(next(draws) * (last - first))
                spans += [(a, b, head + 1) for a, b in ((first, cut), (cut, last)) if a < b]
        if rng.random() < CROSSING_SHARE and heads[len(words) // 2]:
            heads[len(words) // 2] = heads.index(0) + 1
        yield f"# sent_id = {number}\n# text = {sentence}"
        tags = rng.integers(len(TAGS), size=len(words)).tolist()
        for place, (word, head, tag) in enumerate(zip(words, heads, tags, strict=True), start=1):
            upos, deprel = ("PUNCT", "punct") if not any(map(str.isalnum, word)) else TAGS[tag]
            yield f"{place}\t{word}\t{word.lower()}\t{upos}\t_\t_\t{head}\t{deprel if head else 'root'}\t_\t_"
        yield ""


class Failed(Exception):
    """The last line that a run printed to standard error."""


def run(inputs: Inputs, interface: str, template: str, size: int | None, cold: str = "") -> dict[str, float]:
    """Run it in an empty folder beside the inputs, or in the study that the command starts with."""
    made = {name: getattr(inputs, name)(size) for name in Template(template).get_identifiers()}
    shutil.rmtree(folder := inputs.folder / "run", ignore_errors=True)
    folder.mkdir()
    if interface == "python":
        code = Template(template).substitute({name: repr(value) for name, value in made.items()})
        command = [sys.executable, "-c", f"import glotlab; {code}"]
    else:
        if template.startswith("$"):
            name, template = template[1:].split(maxsplit=1)
            folder = Path(made[name])
        command = ["glotlab", *shlex.split(Template(template).substitute(made))]

    cache = inputs.folder / "cache"
    for file in (cache / "glotlab").glob(cold) if cold else ():
        file.unlink()
    models = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "huggingface")  # They stay where they are.
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    variables = {"HF_HOME": str(models), **os.environ, "XDG_CACHE_HOME": str(cache), "PATH": path}
    variables.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed package has its bytecode.
    launch = [sys.executable, "-S", "-c", LAUNCHER, *command]
    done = subprocess.run(launch, cwd=folder, env=variables, capture_output=True, text=True)
    if done.returncode:
        raise Failed(done.stderr.strip().rpartition("\n")[2])
    return dict(zip(MEASURES, np.round(json.loads(done.stdout), 2).tolist(), strict=True))


def measure(inputs: Inputs, name: str) -> Iterator[dict[str, Any]]:
    """A row for each interface. What was not measured is None, and `skipped` or `failed` may say why."""
    feature = FEATURES[name]
    sizes = {"": feature.size, "_10x": 10 * feature.size} if feature.size else {"": None}
    templates = {"command": feature.command, "python": feature.python and f"glotlab.{feature.python}"}
    skipped = {}
    try:
        if feature.setup:
            run(inputs, "python", feature.setup, feature.size)
    except Failed as error:
        skipped, sizes = {"skipped": str(error)}, {}
    for interface in filter(templates.get, templates):
        row: dict[str, Any] = {"feature": name, "interface": interface}
        row["size"] = f"{feature.size:,} {feature.unit}" if feature.size else feature.unit
        row |= {f"{one}{suffix}": None for one in MEASURES for suffix in ("", "_10x")} | skipped
        try:
            for suffix, size in sizes.items():
                found = run(inputs, interface, templates[interface], size, feature.cold)
                row |= {f"{one}{suffix}": value for one, value in found.items()}
        except Failed as error:
            row["failed"] = str(error)
        yield row


def _line(row: dict[str, Any]) -> str:
    cells = [
        f"{row[one + suffix]:9.{int(one != 'megabytes')}f}" if row[one + suffix] is not None else " " * 9
        for one in MEASURES
        for suffix in ("", "_10x")
    ]
    reasons = "".join(f"; {why}: {row[why]}" for why in ("skipped", "failed") if why in row)
    return f"{row['feature']:19}{row['interface']:9}{''.join(cells)}  {row['size']}{reasons}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", default=["*"], help=", ".join(FEATURES))
    parser.add_argument("--json", action="store_true", help="print the rows as JSON, and the table to standard error")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="keep the inputs here, to profile or to run again")
    given = parser.parse_args()
    if unknown := [pattern for pattern in given.names if not any(fnmatchcase(name, pattern) for name in FEATURES)]:
        parser.error(f"no feature is named {unknown[0]}. Choose from {', '.join(FEATURES)}")

    rows, table = [], sys.stderr if given.json else sys.stdout
    with nullcontext(given.keep) if given.keep else TemporaryDirectory() as folder:
        Path(folder).mkdir(parents=True, exist_ok=True)
        inputs = Inputs(Path(folder).resolve())
        run(inputs, "command", FEATURES["rank"].command, None)  # It caches the catalogue of languages.
        headings = "".join(f"{heading:>9}" for unit in ("seconds", "CPU-s", "MB") for heading in (unit, "10×"))
        print(f"{'feature':19}{'interface':9}{headings}  usual size", file=table)
        for name in FEATURES:
            for row in measure(inputs, name) if any(fnmatchcase(name, one) for one in given.names) else ():
                rows.append(row)
                print(_line(row), file=table, flush=True)
    if given.json:
        print(json.dumps(rows, indent=1))
    sys.exit(any("failed" in row for row in rows))


if __name__ == "__main__":
    main()
