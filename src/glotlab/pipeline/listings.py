"""List what each stage runs, so that DVC reruns it exactly when that changes."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

from glotlab.learners.protocol import Checkpointed
from glotlab.pipeline import paths
from glotlab.pipeline.code import SOURCE, imported_files
from glotlab.pipeline.files import sha256, write
from glotlab.pipeline.left_out import left_out_listings
from glotlab.pipeline.models import own_data_files
from glotlab.pipeline.params import defaults, read_yaml
from glotlab.pipeline.schema import Params


def write_listings(stages: Path, params: Params) -> None:
    """For each script in the folder, list the files that it imports with their hashes, the same on every machine.

    The sections that learners and experiments bring are listed too, for the stages that read them, so that adding one
    needs no change to `dvc.yaml`. So are the user's own files, and the defaults, which stand in for absent keys.
    """
    learners = {learner.section: learner for learner in params.learners.values()}
    sections: dict[str, Mapping[str, object]] = {
        "grid": params.experiments,
        "train": {name: learner for name, learner in learners.items() if isinstance(learner, Checkpointed)},
        "surprisal": learners,
        "analysis": params.experiments,
        "ladder": {"ladder": params.ladder, **params.ladder_learners},
        "figures": {**learners, "report.names": params.report.names},
        "transfer": {"report.names": params.report.names},
    }
    own_files = [file for path in params.own_files for file in (path, *sorted(path.rglob("*"))) if file.is_file()]
    own_files += own_data_files() if any(file.suffix == ".py" for file in own_files) else []
    own_hashes = {file.as_posix(): sha256(file) for file in own_files}
    left_out = left_out_listings(read_yaml(Path("dvc.yaml")), [*params.studies, *["ladder"] * params.climbs_ladder])
    for script in stages.glob("[!_]*.py"):
        if script.stem in left_out:
            write(paths.code_listing(script.stem), left_out[script.stem])
            continue
        contents = {file.relative_to(SOURCE.parent).as_posix(): file.read_bytes() for file in imported_files(script)}
        contents |= {f"params.yaml:{name}": repr(own).encode() for name, own in sections.get(script.stem, {}).items()}
        contents["defaults"] = repr(defaults()).encode()
        hashes = {name: hashlib.sha256(content).hexdigest() for name, content in contents.items()}
        hashes |= own_hashes if script.stem in ("permutations", "train", "surprisal", "ladder") else {}
        write(paths.code_listing(script.stem), "".join(f"{hashes[name]}  {name}\n" for name in sorted(hashes)))
