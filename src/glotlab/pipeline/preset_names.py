"""The presets and the studies by name, apart from `presets`, whose imports would double the time of `--help`."""

from enum import StrEnum


class Preset(StrEnum):
    smoke = "smoke"
    sample = "sample"
    paper = "paper"


class Study(StrEnum):
    order = "order"
    transfer = "transfer"
