"""How fast this machine trains, from a moment's trial on random tokens."""

import time
from dataclasses import replace

import numpy as np

from glotlab.learners.pico.config import TrainConfig
from glotlab.learners.pico.hardware import Hardware, tune_process
from glotlab.learners.pico.training import Trainer
from glotlab.text.tokens import Ints, Sentences

TRIAL_SECONDS = 1.0
CPU_BATCH_TOKENS = 1024  # a CPU is no faster with more, and one step of a large model would outlast the trial


def tokens_per_second(config: TrainConfig, vocab_size: int, lengths: Ints) -> float:
    """Of one worker, on sentences of these lengths. The trial does not compile, which would take minutes."""
    tune_process()
    config = replace(config, compile=False, epochs=10, max_steps=None)
    if Hardware.choose(config).device.type == "cpu":
        config = replace(config, batch_tokens=min(config.batch_tokens, CPU_BATCH_TOKENS))
    rng = np.random.default_rng(0)
    text = Sentences(rng.integers(vocab_size, size=lengths.sum()), lengths)
    trainer = Trainer(text, text, vocab_size, config, rng)
    trainer.update()  # the first step is slow
    trainer.train_losses[0].item()
    started = time.perf_counter()
    while not trainer.finished and time.perf_counter() - started < TRIAL_SECONDS:
        trainer.update()
    trainer.train_losses[0].item()  # waits for a GPU
    return float(trainer.tokens[trainer.step] - trainer.tokens[1]) / (time.perf_counter() - started)
