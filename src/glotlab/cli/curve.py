"""`glotlab curve`."""

import math
import re
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import cycle
from pathlib import Path

import pandas as pd

from glotlab.cli.options import check_encoding, default, file_language, warn_dropped
from glotlab.errors import InputError, naming
from glotlab.learners.protocol import Checkpointed
from glotlab.learners.registry import learner_class, name_of
from glotlab.order.curves import point_table
from glotlab.order.grid import Curve
from glotlab.order.quick import QuickConfig, equal_splits, quick_scores
from glotlab.order.surprisal import model_table
from glotlab.pipeline.compute.config import RunConfig
from glotlab.pipeline.compute.workers import find_gpus, workers
from glotlab.pipeline.files import write
from glotlab.text.cleaning import CleaningConfig
from glotlab.text.corpus import Corpus
from glotlab.text.sources import SUFFIXES, source_at
from glotlab.text.spool import spooled

PLOT_FORMATS = (".png", ".pdf", ".svg")
DEFAULT_THETAS = (-2.5, -1.0, -0.28, 0.0, 0.28, 1.0, 2.5)


def quick_config(
    name: str, thetas: Sequence[float] | None, seeds: Sequence[int] | None, vocab_size: int
) -> QuickConfig:
    with naming("--learner"):
        learner = learner_class(name)
    with naming("--theta"):
        curve = Curve(tuple(dict.fromkeys(thetas or DEFAULT_THETAS)), tuple(dict.fromkeys(seeds or [0])))
    return QuickConfig(default(learner.section, learner), curve, vocab_size, default("corpus.cleaning", CleaningConfig))


def print_curves(
    paths: Sequence[Path],
    languages: Sequence[str],
    config: QuickConfig,
    encoding: str,
    column: str | None,
    *,
    as_json: bool,
    plot: Path | None,
) -> None:
    check_encoding(encoding)
    if plot and plot.suffix.lower() not in PLOT_FORMATS:
        raise InputError(f"--plot is {plot}, but must end in {', '.join(PLOT_FORMATS)}")
    corpora = _read(paths, languages, encoding, column, config.cleaning)
    sizes = {name: len(part) for name, part in next(iter(corpora.values())).splits.items()}
    scale = f"{sizes['train']:,} training and {sizes['test']:,} test sentences a language"
    scale = f"This run: {name_of(config.learner)}, {scale}."
    print(scale, file=sys.stderr)

    # A learner that keeps no checkpoints fits its models in less time than starting processes would take.
    expensive = isinstance(config.learner, Checkpointed)
    with workers(RunConfig("auto"), "Training", gpus=find_gpus()) if expensive else ThreadPoolExecutor(2) as pool:
        sentences = [quick_scores(name, corpus, config, pool) for name, corpus in corpora.items()]
    points = pd.concat([point_table(table, default("analysis.resamples", int), seed=0) for table in sentences])
    if as_json:
        print(model_table(pd.concat(sentences)).to_json(orient="records", indent=2, force_ascii=False))
    else:
        _print_table(points)
    if plot:
        from glotlab.report.order.topics.disorder import delta_figure
        from glotlab.report.style import render

        write(plot, render(delta_figure(points, {}, scale), plot.suffix[1:].lower()))


def _read(
    paths: Sequence[Path], languages: Sequence[str], encoding: str, column: str | None, cleaning: CleaningConfig
) -> dict[str, Corpus]:
    """A language is named after its file, or by its whole path where two would share a name."""
    if len(languages) not in (0, 1, len(paths)):
        raise InputError(f"--language is given {len(languages)} times. Give it once, or once for each file")
    given = dict(zip(paths, cycle(languages), strict=False))
    paths = list(dict.fromkeys(paths))
    stems = [re.sub(f"{SUFFIXES}$", "", path.name) for path in paths]
    names = stems if len(set(stems)) == len(stems) and all(stems) else [str(path) for path in paths]
    with ExitStack() as stack:
        spools = {}
        for path, stem in zip(paths, stems, strict=True):
            files = [file for part in source_at(path).parts.values() for file in part]
            language = given[path] if given else file_language(stem, files[0], encoding, column)
            spool = stack.enter_context(spooled(path, files, encoding, cleaning, column=column, language=language))
            warn_dropped(path, spool.dropped, spool.skipped)
            spools[str(path)] = spool
        return dict(zip(names, equal_splits(spools).values(), strict=True))


def _print_table(points: pd.DataFrame) -> None:
    width = max(8, *map(len, points["language"]))
    print(f"{'language':<{width}}  entries  {'order':<12} {'surprisal':>9} {'ΔS':>7}  95% interval")
    for row in points.to_dict("records"):
        order = row["perturbation"] if math.isnan(row["theta"]) else f"θ = {row['theta']:g}"
        interval = "" if order == "original" else f"{row['delta_low']:6.3f} to {row['delta_high']:6.3f}"
        point = f"{row['language']:<{width}}  {row['vocab_size']:>7}  {order:<12}"
        print(f"{point} {row['surprisal']:9.3f} {row['delta']:7.3f}  {interval}".rstrip())
    if points["seeds"].max() == 1:
        print("Nats a token. With one --seed, intervals cover only the choice of test sentences.", file=sys.stderr)
