"""What is timed: a job at each size."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from benchmarks.commands.job import Job, digest
from benchmarks.commands.releases import OLD
from benchmarks.commands.runner import Runner
from vbiopsy.core.files import atomic_folder

SIZES = ("quick", "usual", "ten")


@dataclass(frozen=True)
class Setup:
    """What a case needs to state its job, for one release at one size."""

    runner: Runner
    size: str

    @property
    def pack(self) -> str:
        return self.runner.release.pack

    @property
    def quick(self) -> bool:
        return self.size == "quick"

    @property
    def at_most_usual(self) -> "Setup":
        """For an input that does not grow with the job, such as its model."""
        return replace(self, size="usual") if self.size == "ten" else self

    def count(self, quick: int, usual: int) -> int:
        """The one number of a job that grows tenfold."""
        return {"quick": quick, "usual": usual, "ten": 10 * usual}[self.size]

    def fixed(self, quick: int, usual: int) -> int:
        return quick if self.quick else usual

    def if_quick(self, **keywords: object) -> dict[str, object]:
        return keywords if self.quick else {}

    def if_new(self, **keywords: object) -> dict[str, object]:
        """For options that 0.2.0 lacks."""
        return {} if self.runner.release.name == OLD else keywords

    def input(self, write: Callable[..., None], *arguments: object) -> Path:
        """The folder that `write(folder, *arguments)` fills. Both releases share it, and later runs too."""
        name = "-".join(map(str, [write.__name__.removeprefix("write_"), *arguments]))
        folder = self.runner.out / "inputs" / name
        if not folder.exists():
            print(f"preparing {name}", flush=True)
            with atomic_folder(folder) as place:
                write(place, *arguments)
        return folder

    def config(self, **settings: object) -> Path:
        text = json.dumps(settings)  # which is YAML too
        file = self.runner.out / "inputs" / f"config-{digest(text)}.yaml"
        file.parent.mkdir(exist_ok=True)
        file.write_text(text)
        return file

    def results_of(self, job: Job) -> Path:
        return self.runner.results_of(job)


@dataclass(frozen=True)
class Case:
    name: str
    """The command with hyphens; and after a colon, which use of it, where there are several."""
    job: Callable[[Setup], Job]
    grows: bool = True
    """Whether it has an input that can be ten times as large."""
    repeats: bool = True
    """Whether the command may be repeated on its finished folder."""
    in_old: bool = True
    until: str = ""
    """For a command that serves forever, the output at which it is ready."""
