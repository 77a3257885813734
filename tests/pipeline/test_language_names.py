"""A language's name reaches its stage as it is, or is refused."""

import re
import string
import subprocess

import pytest

from glotlab.errors import InputError
from glotlab.pipeline.params import read_yaml, validate
from glotlab.pipeline.presets import Preset
from glotlab.pipeline.schema import Params
from support import ROOT, params_of

SAMPLE = params_of(Preset.sample)
STAGES = read_yaml(ROOT / "dvc.yaml")["stages"].values()
COMMANDS = [stage["do"]["cmd"] for stage in STAGES if "do" in stage]
NAMES = ["Old Norse", "N'Ko", "!Xóõ", "ǂʼAmkoe", "हिन्दी", "中文", "Greek (Ancient)", "zh-Hant_TW", "no"]


def accepted(*names):
    return validate(SAMPLE | {"languages": list(names)}, Params).languages


def test_every_accepted_name_is_one_word_of_a_stages_command(tmp_path):
    names = list(accepted(*NAMES))
    for sign in string.punctuation + string.whitespace:
        try:
            names += accepted(f"a{sign}b {sign}")
        except InputError:
            continue
    assert len(names) > len(NAMES)
    for command in COMMANDS:
        command = command.replace("python -m stages", "printf '%s\\n'")
        script = "\n".join(command.replace("${item}", name).replace("${key}", name) for name in names)
        words = subprocess.check_output(["sh", "-c", script], cwd=tmp_path, text=True).splitlines()
        assert words[1::2] == names


@pytest.mark.parametrize(
    ("name", "fault"),
    [
        *((f"a{sign}b", f"has {sign!r}") for sign in '$`"\\/.@:*\n'),
        ("Norse ", "has a space at one end"),
        ("", "is empty"),
        ("中" * 34, "is empty, or longer than 100 bytes"),
    ],
)
def test_a_name_that_cannot_be_made_safe_is_refused(name, fault):
    with pytest.raises(InputError, match=re.escape(f"{name!r} {fault}")):
        accepted("en", name)


def test_two_spellings_of_one_file_name_are_refused():
    with pytest.raises(InputError, match="none repeated"):
        accepted("V\u00f5ro", "vo\u0303ro")
