"""Upgrade the study in the current folder: its stored models, then its parameters, and last its code.

Edits that cannot be merged are refused before the first change. Each step can be repeated, and the work store is
marked as current only at the end, so the stages refuse to run on a study whose upgrade was interrupted.
"""

import io
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from glotlab.errors import InputError
from glotlab.learners.registry import LEARNERS, NGRAM
from glotlab.pipeline import paths
from glotlab.pipeline.files import write
from glotlab.pipeline.models import adopt_checkpoints, adopt_earlier_checkpoints
from glotlab.pipeline.new_study import ONLY_IN_FORMAT_1, STUDY_DEFAULTS, git, is_study
from glotlab.pipeline.params import (
    OWN_ENTRIES,
    PARAMS,
    RESOURCES,
    defaults,
    filled,
    read_defaults,
    read_yaml,
    validate,
    with_defaults,
)
from glotlab.pipeline.presets import Change, write_params, yaml_editor
from glotlab.pipeline.provenance import flatten
from glotlab.pipeline.schema import Params
from glotlab.pipeline.store import WorkStore
from glotlab.pipeline.upgrade.code import CodeChanges, apply_code, plan_code
from glotlab.pipeline.upgrade.models import Migration

IMPLIED = RESOURCES / "upgrade/implied-1.yaml"
LOCK = Path("dvc.lock")
FORMER_STAGES = ("corpus@", "tokenizer@", "permutations@", "surprisal@")  # Each is now one stage for all languages.


@dataclass(frozen=True)
class Upgraded:
    code: CodeChanges | None
    taken_back: list[Change]  # The values of params.yaml that `git pull` had replaced.
    stated: list[Change]  # The values that params.yaml only implied.
    carried: int  # The checkpoints that have their current keys now.
    unmatched: int  # Those whose text or network is not as it was.
    to_train: int  # Those that params.yaml asks for, and the store lacks.


def upgrade(*, replace_edited: bool = False) -> Upgraded:
    if not is_study(Path()):
        raise InputError("there is no study here. Run this in the project's folder")
    if git(Path(), "rev-parse", "--git-dir").returncode:
        raise InputError("the study is not in a git repository, which DVC needs. Run `git init` first")
    store = WorkStore(Path().resolve())
    if store.is_busy():
        raise InputError("a stage is running. Wait for it to end, or stop it")
    code = plan_code(replace_edited=replace_edited)
    edited, implied = read_yaml(PARAMS, yaml_editor()), read_yaml(IMPLIED, yaml_editor())
    languages, taken_back = _params(edited, implied).languages, []
    is_pulled = store.needs_upgrade and not store.stamp.exists() and not ONLY_IN_FORMAT_1.exists()
    if is_pulled and (taken_back := _restore_users_values(edited, implied)):
        write_params(PARAMS, edited)

    if ONLY_IN_FORMAT_1.exists():
        store.write_format(1)
    elif not store.needs_upgrade:
        store.write_format()  # A new store must not pass for an older one once the next step has added to it.
    adopt_checkpoints(Path(), upgrading=True)
    outputs = paths.LADDER_CHECKPOINTS, *(paths.CHECKPOINTS / language for language in languages)
    # An interrupted run may have left an output in DVC's cache alone.
    adopt_earlier_checkpoints(*(output for output in outputs if not output.exists()), upgrading=True)
    if store.needs_upgrade:
        stated = _write_out(edited, {name: own for name, own in implied.items() if name != "module" or name in edited})
    else:
        stated = _write_out(edited, read_defaults(STUDY_DEFAULTS), unless=defaults())
    migration = Migration(store, implied)
    migration.run(_params(edited, {}), _earlier_params(implied))

    if stated:
        write_params(PARAMS, edited)
    if code:
        apply_code(code)
    _drop_former_stages()
    store.write_format()
    carried = migration.found - len(migration.waiting)
    to_train = sum(not store.manifest(key) for key in migration.asked_for)
    return Upgraded(code, taken_back, stated, carried, len(migration.waiting), to_train)


def _params(values: Mapping[str, Any], implied: Mapping[str, Any]) -> Params:
    """The parameters without the sections and learners that the user has added to the study's own code."""
    own = with_defaults(
        filled({key: value for key, value in values.items() if key in defaults()}, implied, OWN_ENTRIES)
    )
    if isinstance(grid := own["grid"], Mapping) and (added := [name for name in grid if name not in LEARNERS]):
        own["grid"] = {name: curve for name, curve in grid.items() if name in LEARNERS}
        for name, section in own.items():
            if isinstance(section, Mapping) and section.get("learner") in added:
                known = next((learner for learner, curve in own["grid"].items() if curve["seeds"]), NGRAM)
                own[name] = {**section, "learner": known}
    return validate(own, Params)


def _restore_users_values(params: Any, implied: Mapping[str, Any]) -> list[Change]:
    """Restore the values of params.yaml that `git pull` replaced with the new defaults."""
    commits = git(Path(), "log", "--walk-reflogs", "--format=%H").stdout.decode().split()
    is_older = (one for one in commits if not git(Path(), "cat-file", "-e", f"{one}:./{ONLY_IN_FORMAT_1}").returncode)
    if not (commit := next(is_older, None)):
        return []
    before = flatten(filled(_params_at(commit), implied, OWN_ENTRIES))
    now, default, changes = flatten(params), flatten(defaults()), []
    for key in (key for key in default if key in now and key in before and before[key] != now[key] == default[key]):
        *sections, last = key.split(".")
        reduce(getitem, sections, params)[last] = before[key]
        changes.append(Change(key, now[key], before[key]))
    return changes


def _write_out(params: Any, implied: Mapping[str, Any], unless: Mapping[str, Any] = {}, at: str = "") -> list[Change]:
    """Add each implied key that the parameters lack, unless it has the same value in `unless`."""
    changes = []
    for key, value in implied.items():
        if isinstance(value, Mapping) and isinstance(params.get(key), Mapping):
            changes += _write_out(params[key], value, unless.get(key, {}), f"{at}{key}.")
        elif key not in params and at.rstrip(".") not in OWN_ENTRIES and (key not in unless or unless[key] != value):
            # The blank line and the comment that follow a section belong to its last key, which therefore stays last.
            params.insert(max(0, len(params) - 1) if at else len(params), key, value)
            changes.append(Change(f"{at}{key}", None, value))
    return changes


def _earlier_params(implied: Mapping[str, Any]) -> Iterator[Params]:
    """Each version of params.yaml that git has, newest first, unless this release cannot read it."""
    commits = git(Path(), "log", "--all", "--full-history", "--format=%H", "--", str(PARAMS)).stdout.decode().split()
    for values in {repr(own): own for own in map(_params_at, commits) if own}.values():
        with suppress(InputError):
            yield _params(values, implied)


def _params_at(commit: str) -> Mapping[str, Any]:
    """The values of params.yaml in a commit, or none if the file cannot be read."""
    with suppress(YAMLError):
        values = YAML(typ="safe", pure=True).load(git(Path(), "show", f"{commit}:./{PARAMS}").stdout)
        if isinstance(values, Mapping):
            return values
    return {}


def _drop_former_stages() -> None:
    """Take the stages such as `corpus@en` out of dvc.lock. DVC never would, and rewrites the file after every stage."""
    if not LOCK.exists():
        return
    lock = (editor := YAML()).load(LOCK) or {}
    if former := [name for name in lock.get("stages", {}) if name.startswith(FORMER_STAGES)]:
        for name in former:
            del lock["stages"][name]
        editor.dump(lock, text := io.StringIO())
        write(LOCK, text.getvalue())
