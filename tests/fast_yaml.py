"""Make YAML quick in the forks of preloaded.py, where parsing and writing it would be half of DVC's time.

ruamel.yaml is pure Python, and DVC reads dvc.lock, dvc.yaml and params.yaml several times for each stage. Here the lock
goes through libyaml, and any other text is parsed once. The run that all clones start from is made without this.
"""

import hashlib
import io
import os
import pickle
import re
from pathlib import Path

import yaml
from ruamel.yaml import YAML

LOCK = "schema: '2.0'\n"


class Loader(yaml.CSafeLoader):
    """YAML 1.2, as ruamel.yaml reads it: `no` is text, and `1e-06` is a number."""


Loader.yaml_implicit_resolvers = {
    first: [(tag, pattern) for tag, pattern in resolvers if first in "tTfF" or not tag.endswith("bool")]
    for first, resolvers in yaml.CSafeLoader.yaml_implicit_resolvers.items()
}
Loader.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(r"^-?\d+e[-+]?\d+$"), list("-0123456789"))


class Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data):
        return True


Dumper.add_multi_representer(dict, lambda dumper, mapping: dumper.represent_dict(dict(mapping)))
Dumper.add_multi_representer(list, lambda dumper, items: dumper.represent_list(list(items)))


def install(folder):
    """`folder` keeps the parsed texts, for all forks to share."""
    slow_load, slow_dump = YAML.load, YAML.dump

    def load(self, stream):
        text = stream.read_text("utf-8") if isinstance(stream, Path) else stream
        if not isinstance(text, str):
            return slow_load(self, stream)
        if text.startswith(LOCK) and text.endswith("\n") and "base" not in self.typ:
            return yaml.load(text, Loader)
        kept = folder / hashlib.sha256(repr([self.typ, self.preserve_quotes, text]).encode()).hexdigest()
        if not kept.exists():
            (new := kept.with_suffix(f".{os.getpid()}")).write_bytes(pickle.dumps(slow_load(self, text)))
            new.replace(kept)
        return pickle.loads(kept.read_bytes())

    def dump(self, data, stream=None, **options):
        if isinstance(data, dict) and data.get("schema") == "2.0" and isinstance(stream, io.TextIOBase):
            return yaml.dump(data, stream, Dumper, sort_keys=False, allow_unicode=True)
        return slow_dump(self, data, stream, **options)

    YAML.load, YAML.dump = load, dump
