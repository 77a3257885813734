"""The `run` section of `params.yaml`."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from joblib import cpu_count

from glotlab.errors import require, require_at_least
from glotlab.pipeline.params import default


@dataclass(frozen=True)
class SlurmConfig:
    jobs: int
    memory: str
    walltime: str
    directives: tuple[str, ...]
    interface: str | None

    def __post_init__(self) -> None:
        require_at_least(self, jobs=1)
        require(self, "memory", bool(re.fullmatch(r"[1-9][\d.]* ?[MGT]i?B", self.memory)), "a size, such as 8GB")
        require(self, "walltime", bool(re.fullmatch(r"(\d+-)?\d+(:\d\d){0,2}", self.walltime)), "such as 12:00:00")
        options = all(re.fullmatch("-.+", directive) for directive in self.directives)
        require(self, "directives", options, "options of sbatch, such as --gpus=1")


@dataclass(frozen=True)
class RunConfig:
    workers: int | Literal["auto"]
    save_minutes: float
    cluster: str | None
    slurm: SlurmConfig

    def __post_init__(self) -> None:
        require(self, "workers", self.workers == "auto" or int(self.workers) >= 1, "auto, or at least 1")
        require(self, "save_minutes", 0 <= self.save_minutes < math.inf, "zero or a positive number")
        known = self.cluster is None or re.fullmatch(r"slurm|((tcp|tls)://)?[^\s/]+:\d{1,5}", self.cluster)
        require(self, "cluster", bool(known), "null, slurm, or an address such as tcp://node1:8786")

    @classmethod
    def local(cls, workers: int | Literal["auto"]) -> "RunConfig":
        """So many workers of this machine, whatever a study says."""
        return default("run", cls, {"workers": workers})

    @property
    def count(self) -> int:
        """The number of local workers."""
        return int(cpu_count() if self.workers == "auto" else self.workers)

    def count_with(self, gpus: Sequence[str]) -> int:
        """With GPUs, `auto` means one worker for each."""
        return len(gpus) if gpus and self.workers == "auto" else self.count
