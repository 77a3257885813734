"""Transformers as units of the work store: their keys, and the training of those that it lacks."""

import hashlib
import re
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Executor, Future, as_completed
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import cache, cached_property
from pathlib import Path

from glotlab.errors import InputError
from glotlab.learners.pico.config import Diverged, TrainConfig
from glotlab.learners.pico.folder import CONFIG, read_checkpoint, read_config
from glotlab.order import learning
from glotlab.order.variants import Model
from glotlab.pipeline.work.code import fingerprint
from glotlab.pipeline.work.store import WorkStore, project_root, work_key
from glotlab.pipeline.work.unfinished import Unfinished
from glotlab.text.cleaning import CleaningConfig
from glotlab.text.tokenizer import encode, parse_tokenizer

CHECKPOINTS = Path("data/checkpoints")


@dataclass(frozen=True, eq=False)
class Course:
    """All that decides one language's transformers."""

    language: str
    train: Sequence[str]
    validation: Sequence[str]
    cleaning: CleaningConfig
    tokenizers: Mapping[int, str]  # as JSON, by the size asked for
    tables: Mapping[Model, str]  # each model's permutations, as TSV
    config: TrainConfig

    @cached_property
    def keys(self) -> dict[Model, str]:
        """The versions of torch and NumPy, and compiling, change only the rounding. They are left out, so that an
        upgrade or a colleague's machine costs no model.
        """
        settings = {"cleaning": asdict(self.cleaning), "config": asdict(self.config) | {"compile": None}}
        shared = work_key(code=_code(), language=self.language, texts=self._digests, **settings)
        vocabularies = {size: work_key(shared=shared, tokenizer=text) for size, text in self.tokenizers.items()}
        return {
            model: work_key(shared=vocabularies[model.vocab_asked], table=table, **asdict(model.variant))
            for model, table in self.tables.items()
        }

    def lesson(self, size: int) -> learning.Lesson:
        tokenizer = parse_tokenizer(self.tokenizers[size])
        texts = encode(tokenizer, self.train), encode(tokenizer, self.validation)
        return learning.Lesson(
            self.language, self._digests[0], self.cleaning, self.tokenizers[size], *texts, self.config
        )

    @cached_property
    def _digests(self) -> list[str]:
        """Those of the splits' files."""
        return [hashlib.sha256("\n".join([*split, ""]).encode()).hexdigest() for split in (self.train, self.validation)]


def train_missing(course: Course, store: WorkStore, executor: Executor, save_minutes: float) -> int:
    """Keep each model as it ends, and return how many were trained. One that diverges stops no other."""
    missing = {key: model for model, key in course.keys.items() if not store.has(key)}
    lessons = {size: course.lesson(size) for size in {model.vocab_asked for model in missing.values()}}
    store.unfinished.mkdir(parents=True, exist_ok=True)
    running: dict[Future[dict[str, bytes]], Unfinished] = {}
    for key, model in missing.items():
        saves = Unfinished(store.unfinished / f"{key}.safetensors", save_minutes)
        arguments = lessons[model.vocab_asked], model.variant, course.tables[model], key, saves
        running[executor.submit(learning.train_checkpoint, *arguments)] = saves
    failures = []
    for future in as_completed(running):
        state = running.pop(future).path
        try:
            store.put(state.stem, future.result())
        except Diverged as error:
            failures.append(str(error))
        state.unlink(missing_ok=True)
    if failures:
        summary = f"{len(failures)} of {len(missing)} models diverged, and any others are kept"
        raise InputError("\n  ".join([f"{summary}. Lower train.learning_rate", *sorted(failures)]))
    return len(missing)


def adopt_checkpoints() -> None:
    """Put pulled checkpoints into the work store, before DVC deletes them to rerun their stage."""
    store = WorkStore(project_root())
    for key, folder in checkpoints_by_key():
        store.withdraw_if_altered(key)
        if not store.manifest(key):
            with suppress(InputError):  # a damaged one is named when it is scored
                store.put(key, read_checkpoint(folder)[1] | {CONFIG: (folder / CONFIG).read_bytes()}, folder)


def checkpoints_by_key() -> Iterator[tuple[str, Path]]:
    """Those of the main repository, which a temporary experiment can use too."""
    for folder in (project_root() / CHECKPOINTS).glob("*/*"):
        with suppress(InputError):
            if re.fullmatch("[0-9a-f]{64}", key := str(read_config(folder)["glotlab"].get("key"))):
                yield key, folder


@cache
def _code() -> str:
    return fingerprint(Path(learning.__file__))
