"""The two versions of vbiopsy that are timed. Each runs from a copy, so that edits during a run do not reach it."""

import compileall
import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from vbiopsy.core.files import atomic_folder

ROOT = Path(__file__).parents[2]
NEW = "new"
OLD = "0.2.0"
OLD_COMMIT = "6a3ccb6"
OLD_PACK = "starter"
"""The only one that it bundles, and its demo's."""


@dataclass(frozen=True)
class Release:
    name: str
    source: Path
    """The folder that holds the package."""
    pack: str

    @property
    def environment(self) -> dict[str, str]:
        inherited = dict(os.environ)
        # These would hide a silence: output that waits in a buffer, and bars drawn without a terminal.
        for name in "PYTHONUNBUFFERED", "FORCE_COLOR", "TTY_COMPATIBLE", "TTY_INTERACTIVE":
            inherited.pop(name, None)
        return inherited | {"PYTHONPATH": str(self.source), "TERM": "xterm-256color"}


def release_of(name: str, commit: str | None, pack: str, folder: Path) -> Release:
    """Without a commit, the working tree."""
    source = _export(commit, folder) if commit else _copy_working_tree(folder / "working-tree")
    compileall.compile_dir(source, quiet=1)  # as an installer does
    return Release(name, source, pack)


def _git(*arguments: str) -> bytes:
    return subprocess.check_output(["git", "-C", ROOT, *arguments])


def _export(commit: str, folder: Path) -> Path:
    source = folder / _git("rev-parse", "--short", commit).decode().strip()
    if not source.exists():
        with atomic_folder(source) as place:
            subprocess.run(["tar", "-x", "-C", place], input=_git("archive", commit, "vbiopsy"), check=True)
    return source


def _copy_working_tree(source: Path) -> Path:
    """Compiled code stays, and holds for the files that have not changed."""
    for file in list(source.rglob("*")):
        if file.is_file() and file.parent.name != "__pycache__":
            file.unlink()
    without = shutil.ignore_patterns("__pycache__")
    shutil.copytree(ROOT / "vbiopsy", source / "vbiopsy", ignore=without, dirs_exist_ok=True)
    return source
