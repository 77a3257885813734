"""`python -m stages NAME [ARGUMENT]` runs `main` of stages/NAME.py."""

import gc
import os
import sys
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

if not find_spec("glotlab"):
    sys.exit(f"error: glotlab is not installed in {sys.executable}. Use `make run`, or `source .venv/bin/activate`")

# A queued or temporary experiment runs in a copy of the repository, and must not import the main tree's code.
sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "src"))

from glotlab.errors import exit_on_bad_input
from glotlab.learners.devices import ONE_THREAD
from glotlab.pipeline.left_out import write_placeholders

os.environ.update(ONE_THREAD)  # NumPy reads these as it loads, and a forked worker keeps its number of threads.
name, *arguments = sys.argv[1:]
with exit_on_bad_input():
    if write_placeholders(name, arguments):
        sys.exit()
    gc.disable()  # Imports make a million objects and no garbage. Scanning them costs a tenth of a short stage.
    from glotlab.pipeline.stage import running

    with running(name, *arguments):
        stage = import_module(f"stages.{name}")
        gc.freeze()
        gc.enable()
        stage.main(*arguments)
