"""A copy of the project's code, whose stages a test runs one by one, without DVC."""

import shutil
import subprocess
import sys

from support import ROOT

IN_TURN = """
for stage in sys.argv[1:]:
    sys.argv[1:] = stage.split()
    runpy.run_module("stages", run_name="__main__")
"""


class StudyCopy:
    def __init__(self, folder):
        self.folder = folder

    @classmethod
    def create(cls, folder, params):
        for name in "src/glotlab", "stages":
            shutil.copytree(ROOT / name, folder / name)
        for file in params, ROOT / "dvc.yaml":
            shutil.copy(file, folder)
        return cls(folder)

    def edit(self, name, old, new):
        text = (self.folder / name).read_text()
        assert old in text
        (self.folder / name).write_text(text.replace(old, new, 1))

    def append(self, name, code):
        with (self.folder / name).open("a") as file:
            file.write(f"\n{code}\n")

    def run(self, *stages, status=0, preload=""):
        """All in one process, whose workers inherit the modules of `preload`, so that imports are paid for once."""
        command = [sys.executable, "-c", f"import runpy, sys{preload and ', '}{preload}\n{IN_TURN}", *stages]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr
        return done.stderr

    def upgrade(self):
        """With the study's own code, as in a clone that glotlab is installed from."""
        start = "import sys; sys.path.insert(0, 'src'); from glotlab.cli.main import main; main()"
        done = subprocess.run([sys.executable, "-c", start, "upgrade"], cwd=self.folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    @property
    def units(self):
        return {path.name for path in (self.folder / ".work/v1").iterdir()}
