"""The stages of a study that `studies` leaves out, and the scale ladder while it is off.

DVC has no conditional stages, and wants every output of a stage that it runs. So such a stage still runs, but only
writes a placeholder for each output. `check` names these outputs in the stage's listing, in place of its code. This
module imports no library, so that the stage ends at once.
"""

import json
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from glotlab.pipeline import paths
from glotlab.pipeline.files import write

NOTICE = "params.yaml leaves this study out.\n"
EMPTY_JSON = "{}\n"
IN_A_FOLDER = "left-out.json"  # `dvc plots show` fails on a text file among the figures.


def left_out_listings(
    pipeline: Mapping[str, Any], studies: Collection[str], languages: Sequence[str]
) -> dict[str, str]:
    """The listing of each stage of `dvc.yaml` whose `meta` names a study that is not among these."""
    stages = {name: stage.get("do", stage) for name, stage in pipeline["stages"].items()}
    deps = [dep for stage in stages.values() for dep in stage.get("deps", []) if isinstance(dep, str)]
    needed = sorted({dep.replace("${item}", language) for dep in deps for language in languages})
    listings = {}
    for name, stage in stages.items():
        if (study := stage.get("meta", {}).get("study")) and study not in studies:
            declared = stage["outs"] + stage.get("metrics", [])
            outputs = [out if isinstance(out, str) else next(iter(out)) for out in declared]
            # A later stage may depend on one file or folder inside an output, which must then exist too.
            outputs += [dep for dep in needed if any(dep.startswith(f"{out}/") for out in outputs)]
            listings[name] = NOTICE + json.dumps(outputs, indent=2) + "\n"
    return listings


def write_placeholders(stage: str, arguments: Sequence[str]) -> bool:
    """Write the stage's placeholders if it is left out, and return whether it is."""
    listing = paths.code_listing(stage)
    if not (listing.exists() and (text := listing.read_text("utf-8")).startswith(NOTICE)):
        return False
    for output in json.loads(text.removeprefix(NOTICE)):
        suffix = Path(output).suffix
        for argument in arguments:
            output = output.replace("${item}", argument).replace("${key}", argument)
        file = Path(output) if suffix else Path(output, IN_A_FOLDER)
        write(file, EMPTY_JSON if file.suffix == ".json" else NOTICE)
    return True


def is_placeholder(file: Path) -> bool:
    return file.name == IN_A_FOLDER or (file.stat().st_size == len(NOTICE) and file.read_bytes() == NOTICE.encode())
