"""Train one language's models, except those that the work store already has."""

import sys
from concurrent.futures import as_completed
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path

from glotlab.lm.config import TrainConfig
from glotlab.order import learning
from glotlab.order.variants import GridConfig
from glotlab.run.code import fingerprint
from glotlab.run.files import read_sentences, read_text, sha256
from glotlab.run.params import languages, section
from glotlab.run.store import WorkStore, project_root, work_key
from glotlab.run.workers import RunConfig, workers
from glotlab.text.tokenizer import encode, parse_tokenizer


def main(language: str) -> None:
    train, validation = (f"data/corpus/{language}/{split}.txt" for split in ("train", "validation"))
    tokenizer_json = read_text(f"data/tokenizers/{language}.json")
    texts = [encode(parse_tokenizer(tokenizer_json), read_sentences(split)) for split in (train, validation)]
    lesson = learning.Lesson(language, sha256(train), tokenizer_json, texts[0], texts[1], section("train", TrainConfig))
    tables = {
        variant: read_text(f"data/permutations/{language}/{variant.name}.tsv")
        for variant in section("permutations", GridConfig).variants()
    }
    code = [fingerprint(Path(learning.__file__)), version("torch"), version("numpy")]
    shared = work_key(code=code, **lesson.description())
    keys = {variant: work_key(shared=shared, table=table, **asdict(variant)) for variant, table in tables.items()}

    store = WorkStore(project_root())
    missing = [variant for variant, key in keys.items() if not store.has(key)]
    print(f"{language}: {len(missing)} to train, {len(keys) - len(missing)} reused", file=sys.stderr)
    if missing:
        title = f"Training {language} (language {languages().index(language) + 1} of {len(languages())})"
        with workers(section("run", RunConfig), title) as pool:
            tasks = {pool.submit(learning.train_variant, lesson, v, tables[v]): keys[v] for v in missing}
            for task in as_completed(tasks):
                store.put(tasks.pop(task), task.result())
    for variant, key in keys.items():
        store.link(key, Path("data/checkpoints", language, variant.name))
