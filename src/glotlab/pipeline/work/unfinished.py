"""The saved state of a model in training."""

import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from glotlab.pipeline.files import write


@dataclass
class Unfinished:
    """Travels to a worker. One that cannot see the project's folder saves nothing, and its model starts anew."""

    path: Path
    minutes: float
    saved_at: float = 0

    def load(self) -> bytes | None:
        self.saved_at = time.monotonic()
        try:
            return self.path.read_bytes()
        except OSError:
            return None

    def offer(self, state: Callable[[], bytes]) -> None:
        if time.monotonic() - self.saved_at < 60 * self.minutes:
            return
        try:
            if self.path.parent.is_dir():
                write(self.path, state(), durable=True)
        except OSError as error:
            print(f"warning: training goes on, but its state could not be saved: {error}", file=sys.stderr)
        self.saved_at = time.monotonic()
