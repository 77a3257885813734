"""Train one language's transformers, except those that the work store already has."""

import sys
from pathlib import Path

from glotlab.learners.pico.config import TrainConfig
from glotlab.learners.pico.folder import read_config
from glotlab.pipeline.compute.cluster import executor
from glotlab.pipeline.compute.config import RunConfig
from glotlab.pipeline.files import read_json, read_sentences, read_text
from glotlab.pipeline.models import read_models
from glotlab.pipeline.params import languages, section
from glotlab.pipeline.work.store import WorkStore, project_root
from glotlab.pipeline.work.training import CHECKPOINTS, Course, train_missing
from glotlab.text.cleaning import CleaningConfig


def read_course(language: str) -> Course:
    corpus, models = Path("data/corpus", language), read_models("transformer")
    return Course(
        language,
        read_sentences(corpus / "train.txt"),
        read_sentences(corpus / "validation.txt"),
        CleaningConfig(**read_json(corpus / "counts.json")["cleaning"]),
        {size: read_text(f"data/tokenizers/{language}/{size}.json") for size in {m.vocab_asked for m in models}},
        {model: read_text(f"data/permutations/{language}/{model.variant.name}.tsv") for model in models},
        section("train", TrainConfig),
    )


def main(language: str) -> None:
    course, store, run = read_course(language), WorkStore(project_root()), section("run", RunConfig)
    title = f"Training {language} (language {languages().index(language) + 1} of {len(languages())})"
    with executor(run, title, gpus=course.config.device != "cpu") as pool:
        trained = train_missing(course, store, pool, run.save_minutes)
    (folder := CHECKPOINTS / language).mkdir(parents=True, exist_ok=True)
    for model, key in course.keys.items():
        store.link(key, folder / model.name)
    print(f"{language}: {trained} trained, {len(course.keys) - trained} reused", file=sys.stderr)
    if len(kinds := {read_config(folder / model.name)["glotlab"]["hardware"] for model in course.keys}) > 1:
        mixed = f"{language} has models trained on {' and on '.join(sorted(kinds))}, which ΔS would compare"
        print(f"warning: {mixed}. Set train.device and train.precision to train all alike", file=sys.stderr)
