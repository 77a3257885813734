"""A copy of the project's code, whose stages a test runs one by one, without DVC."""

import shutil
import tempfile
from pathlib import Path

from clones import Clone
from support import ROOT


class StudyCopy(Clone):
    def __init__(self, folder):
        super().__init__(Path(tempfile.mkdtemp(dir=folder.parent)))
        self.folder = folder

    @classmethod
    def create(cls, folder, params):
        for name in "src/glotlab", "stages":
            shutil.copytree(ROOT / name, folder / name)
        for file in params, ROOT / "dvc.yaml":
            shutil.copy(file, folder)
        return cls(folder)

    def stages(self, *stages, status=0):
        """Run these in turn, each given with its argument, and return all that they print."""
        return "".join(self.stage(*stage.split(), status=status) for stage in stages)

    def upgrade(self):
        """With the study's own code, as in a clone that glotlab is installed from."""
        start = "import sys; sys.path.insert(0, 'src'); from glotlab.cli.main import main; main()"
        return self.run("python", "-c", start, "upgrade")

    @property
    def units(self):
        return {path.name for path in (self.folder / ".work/v1").iterdir()}
