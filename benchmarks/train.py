"""Train the same model on the same sentences with glotlab's trainer, and with transformers.

    python benchmarks/train.py [--shape sample|medium|paper] [--language en ...] [--seeds N] [--steps N] [--json]

Both baselines are transformers' LlamaForCausalLM with torch's fused AdamW. The one behind `speedup` has our batches,
which are grouped by length, and our allocator settings. The one behind `plain_speedup` is the usual loop, on shuffled
batches. All sides have the same initial weights, schedule, steps, tokens, precision and one core. Each has a process of
its own, and they take turns, so that a change in the machine's speed touches all. Times are of the steps alone: CPU
time on a CPU, and wall time on a GPU, after a warm-up that compiles. The top level of --json is the first shape's.
"""

import argparse
import gzip
import json
import multiprocessing
import re
import resource
import statistics
import sys
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Executor, ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import torch

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "src"))  # A bare node has not installed glotlab.

from glotlab import __file__ as package
from glotlab.arrays import Ints
from glotlab.errors import exit_on_bad_input
from glotlab.learners.devices import device_name, keep_freed_memory
from glotlab.learners.pico import definition
from glotlab.learners.pico.config import Hardware, Shape, TrainConfig
from glotlab.learners.pico.learner import PicoTrainer
from glotlab.learners.pico.model import llama_config, llama_weights
from glotlab.learners.protocol import TrainingData
from glotlab.learners.schedule import Batcher, learning_rate
from glotlab.text.tokens import Sentences, TokenizerConfig, encode, train_tokenizer

EUROPARL = Path(package).parent / "resources/europarl-sample"
# These are the presets' values, which a bare node could not read from YAML. A test keeps them equal.
TRAIN_SENTENCES, TEST_SENTENCES, MAX_WORDS = 1600, 200, 80
LANGUAGES = ["en", "fr", "pt", "sv", "da", "lv", "cs", "hu", "et", "fi"]
SAMPLE = TrainConfig(Shape(1, 64, 1, 1, 32), 3, 1024, 0.02, 0.02, 2, 50, 12, None, "auto", "auto", "auto", 15, 0.5)
PAPER = TrainConfig(
    Shape(12, 384, 12, 4, 1536), 3, 4096, 0.001, 0.05, 0.1, None, 12, None, "auto", "auto", "auto", 1, 0.9
)
MEDIUM = replace(PAPER, model=Shape(2, 96, 6, 2, 256), batch_tokens=2048, learning_rate=0.006, warmup=0.1)
SHAPES = {"sample": (SAMPLE, 4000), "medium": (MEDIUM, 16_000), "paper": (PAPER, 16_000)}
STEPS_ON_CPU = {"medium": 24, "paper": 3}
PAPER_EPOCHS_ON_GPU = 40
CPU_WARM_UP: dict[str, Any] = {"max_steps": 1, "batch_tokens": 256}
TURNS = 12


@dataclass(frozen=True, eq=False)
class Job:
    text: Sentences
    test: Sentences
    vocab_size: int
    config: TrainConfig
    seed: int

    def trainer(self) -> PicoTrainer:
        return PicoTrainer(
            TrainingData(self.text, self.test, self.vocab_size, np.random.default_rng(self.seed)), self.config
        )


class Ours:
    def __init__(self, job: Job) -> None:
        self.trainer, self.test = job.trainer(), job.test

    def update(self) -> int:
        self.trainer.update()
        return int(self.trainer.tokens[self.trainer.step] - self.trainer.tokens[self.trainer.step - 1])

    def surprisal(self) -> float:
        return float(self.trainer.token_nats(self.test).mean())


class Grouped:
    """transformers' model, on the very batches that ours trains on."""

    def __init__(self, job: Job) -> None:
        from transformers import LlamaConfig, LlamaForCausalLM

        ours = job.trainer()
        self.job, self.hardware, self.batcher, self.step = job, ours.hardware, ours.batcher, 0
        self.plan = self.batches(ours)
        self.model: Any = LlamaForCausalLM(LlamaConfig(**llama_config(ours.model), use_cache=False))
        self.model.load_state_dict({name: torch.from_numpy(x) for name, x in llama_weights(ours.model).items()})
        weights = self.model.to(self.hardware.device).parameters()
        self.optimizer = definition.make_optimizer(weights, ours.config)

    def batches(self, ours: PicoTrainer) -> list[Ints]:
        return ours.plan

    def loss(self, batcher: Batcher, sentences: Ints) -> tuple[torch.Tensor, int]:
        batch = batcher(sentences)
        inputs, targets, real = (torch.tensor(array, device=self.hardware.device) for array in batch)
        labels = targets.masked_fill(~real, -100)
        # Padding on the right needs no attention mask, and the model is faster without one.
        return self.model(input_ids=inputs, labels=labels, shift_labels=labels).loss, int(batch.real.sum())

    def update(self) -> int:
        with torch.autocast(self.hardware.device, torch.bfloat16, enabled=self.hardware.precision == "bfloat16"):
            loss, tokens = self.loss(self.batcher, self.plan[self.step])
        loss.backward()
        self.step += 1
        definition.descend(self.optimizer, learning_rate(self.step, len(self.plan), self.job.config))
        return tokens

    @torch.no_grad()
    def surprisal(self) -> float:
        batcher, by_length = Batcher(self.job.test), np.argsort(self.job.test.lengths)
        parts = [self.loss(batcher, sentences) for sentences in np.array_split(by_length, 20)]
        return sum(loss.item() * tokens for loss, tokens in parts) / sum(tokens for _, tokens in parts)


class Shuffled(Grouped):
    def batches(self, ours: PicoTrainer) -> list[Ints]:
        """Sentences in a random order that hold as many tokens as ours trains on, in as many batches."""
        rng, sizes = np.random.default_rng([self.job.seed, 1]), self.batcher.sizes
        shuffled = np.concatenate([rng.permutation(len(sizes)) for _ in range(self.job.config.epochs)])
        count = np.searchsorted(np.cumsum(sizes[shuffled]), ours.tokens[-1]) + 1
        return np.array_split(shuffled[:count], len(ours.plan))


SIDES: dict[str, type[Ours | Grouped]] = {"": Ours, "baseline_": Grouped, "plain_": Shuffled}  # By their keys' prefix.


class Side:
    """One side's state, in its own process."""

    learner: Ours | Grouped
    device: str

    @classmethod
    def start(cls, side: str, job: Job, tune_plain: bool) -> None:
        torch.set_num_threads(1)
        torch.backends.cuda.enable_cudnn_sdp(False)  # It would plan anew for each shape of batch.
        if side != "plain_" or tune_plain:
            keep_freed_memory()
        cls.device = Hardware.choose(job.config).device
        # A GPU's kernels tune themselves for each shape, so there the warm-up is the whole run.
        spare = job if cls.device == "cuda" else replace(job, config=replace(job.config, **CPU_WARM_UP))
        cls.learner = SIDES[side](spare)
        cls.turn(len(spare.trainer().plan))
        del cls.learner
        cls.learner = SIDES[side](job)

    @classmethod
    def turn(cls, steps: int) -> tuple[float, int]:
        return timed(lambda: sum(cls.learner.update() for _ in range(steps)), cls.device)

    @classmethod
    def finish(cls) -> tuple[float, float]:
        """The peak memory of the process or the GPU in gigabytes, and the surprisal of the test text."""
        peak = torch.cuda.max_memory_allocated() if cls.device == "cuda" else peak_resident()
        return peak / 1e9, cls.learner.surprisal()


def peak_resident() -> int:
    if sys.platform != "linux":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    # On Linux, getrusage would count the parent's peak too.
    return 1024 * int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])


def timed(work: Callable[[], Any], device: str) -> tuple[float, Any]:
    def clock() -> float:
        if device == "cpu":
            return time.process_time()
        torch.cuda.synchronize()
        return time.perf_counter()

    started, result = clock(), work()
    return clock() - started, result


def peak_flops(hardware: Hardware) -> float:
    """The best of a few large square products, by torch and, on a CPU, by the engine too."""
    size = 768 if hardware.device == "cpu" else 8192
    x = torch.randn(size, size, device=hardware.device, dtype=getattr(torch, hardware.precision))
    products: list[Callable[[], Any]] = [lambda: x @ x]
    if hardware.device == "cpu":
        from glotlab.learners.pico.engine import kernels, network

        factor, result = network.aligned(x.numpy()), network.zeros(size, size)
        products.append(lambda: kernels.multiply(factor, factor, result, False))
    return 2 * size**3 / min(timed(product, hardware.device)[0] for product in 3 * products)


@cache
def texts(language: str, vocab_size: int) -> tuple[Sentences, Sentences]:
    """The training and test text. It is cleaned roughly, as the pipeline's cleaning needs more than a bare node has.

    The sample cannot fill a vocabulary of 16,000. The model has one all the same, which sets its cost.
    """
    lines = gzip.decompress((EUROPARL / f"{language}.txt.gz").read_bytes()).decode().lower().splitlines()
    sentences = [" ".join(words) for line in lines if 0 < len(words := re.findall(r"\w+", line)) <= MAX_WORDS]
    train, test = sentences[:TRAIN_SENTENCES], sentences[TRAIN_SENTENCES:][-TEST_SENTENCES:]
    tokenizer = train_tokenizer(train, TokenizerConfig(vocab_size, prefix_space=True))
    return encode(tokenizer, train), encode(tokenizer, test)


def race(job: Job, sides: Mapping[str, Executor], tune_plain: bool) -> dict[str, float]:
    hardware, steps = Hardware.choose(job.config), len(job.trainer().plan)
    for started in [process.submit(Side.start, side, job, tune_plain) for side, process in sides.items()]:
        started.result()
    totals, peaks = {side: np.zeros(2) for side in sides}, []
    for turn in np.array_split(range(steps), min(steps, TURNS)):
        peaks.append(peak_flops(hardware))
        for side, process in sides.items():
            totals[side] += process.submit(Side.turn, len(turn)).result()
    result = {"steps": steps, "peak_gflops": statistics.median(peaks) / 1e9}
    for side, process in sides.items():
        (seconds, tokens), (memory, surprisal) = totals[side], process.submit(Side.finish).result()
        gflops = tokens / seconds * flops_per_token(job) / 1e9
        result |= {
            f"{side}seconds": seconds,
            f"{side}tokens": tokens,
            f"{side}tokens_per_second": tokens / seconds,
            f"{side}gflops": gflops,
            f"{side}share_of_peak": gflops / result["peak_gflops"],
            f"{side}peak_memory_gb": memory,
            f"{side}surprisal": surprisal,
        }
    return result


def flops_per_token(job: Job) -> float:
    """The matrix products' FLOPs for a token, forward and backward. Padding and masked attention do not count."""
    shape, sizes = job.config.model, job.text.lengths + 1
    keys = (sizes * (sizes + 1) / 2).sum() / sizes.sum()
    weights = shape.parameters(job.vocab_size) - shape.width * (job.vocab_size + 2 * shape.layers + 1)
    return float(6 * weights + 12 * shape.layers * shape.width * keys)


def measure(name: str, options: argparse.Namespace) -> dict[str, Any]:
    """Means over the languages and seeds."""
    config, vocab_size = SHAPES[name]
    config = replace(config, device=device_name(options.device), max_steps=options.steps)
    if (hardware := Hardware.choose(config)).device == "cpu":
        config = replace(config, max_steps=options.steps or STEPS_ON_CPU.get(name))
    elif name == "paper":
        config = replace(config, epochs=PAPER_EPOCHS_ON_GPU)
    jobs = [
        Job(*texts(language, vocab_size), vocab_size, config, seed)
        for language in options.language
        for seed in range(options.seeds)
    ]
    wanted = [side for side in SIDES if side != "plain_" or not options.no_plain] if find_spec("transformers") else [""]
    with ExitStack() as stack:
        context = multiprocessing.get_context("spawn")
        sides = {side: stack.enter_context(ProcessPoolExecutor(1, context)) for side in wanted}
        runs = [race(job, sides, options.tune_baseline) for job in jobs]
    result: dict[str, Any] = {key: statistics.fmean(run[key] for run in runs) for key in runs[0]}
    if "baseline_seconds" not in result:
        print("warning: transformers is not installed, so there is no baseline", file=sys.stderr)
        return result | {"hardware": hardware.name}
    result["speedup"] = result["tokens_per_second"] / result["baseline_tokens_per_second"]
    if "plain_" in sides:
        result["plain_speedup"] = result["tokens_per_second"] / result["plain_tokens_per_second"]
    if len(runs) > 1:
        ratios = [run["tokens_per_second"] / run["baseline_tokens_per_second"] for run in runs]
        result |= {"least_speedup": min(ratios), "most_speedup": max(ratios)}
        gaps = [run["surprisal"] - run["baseline_surprisal"] for run in runs]
        result["surprisal_gap_se"] = statistics.stdev(gaps) / len(runs) ** 0.5
    return result | {"hardware": hardware.name}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--shape", choices=SHAPES, action="append", help="default: all three")
    parser.add_argument("--language", nargs="+", choices=LANGUAGES, default=["en"], help="several are averaged")
    parser.add_argument("--seeds", type=int, choices=range(1, 101), default=1, metavar="N")
    parser.add_argument("--steps", type=int, help="default: all, but only a few of the larger shapes on a CPU")
    parser.add_argument("--device", choices=["auto", "cpu", "cuda"], default="auto")
    parser.add_argument("--no-plain", action="store_true", help="leave out the plain loop, which takes longest")
    parser.add_argument("--tune-baseline", action="store_true", help="give the plain loop our allocator settings too")
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()

    torch.set_num_threads(1)
    shapes = {name: measure(name, options) for name in options.shape or SHAPES}
    if options.json:
        first = next(iter(shapes.values()))
        keys = "seconds", "baseline_seconds", "speedup", "plain_speedup"
        print(json.dumps({key: first.get(key) for key in keys} | shapes))
        return
    for name, result in shapes.items():
        print(f"{name} shape, {result.pop('hardware')}", *(f"  {k:28} {x:,.6g}" for k, x in result.items()), sep="\n")


if __name__ == "__main__":
    with exit_on_bad_input():
        main()
