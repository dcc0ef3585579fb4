"""One use of a command, stated once and spelled for both Python and the command line."""

import hashlib
import json
from pathlib import Path

from vbiopsy.cli.app import COMMANDS
from vbiopsy.runs.parameters import parameters_of

OPTIONS = {kind.COMMAND: kind for kinds in COMMANDS.values() for kind in kinds}
OUT = "<out>"
"""As a keyword's value, the results folder. It need not be given for `out`."""


class Job:
    def __init__(self, command: str, *arguments: object, **keywords: object) -> None:
        """The arguments and keywords are those of the command's function."""
        self.command = command
        self._arguments = arguments
        self._parameters = parameters_of(OPTIONS[command]) if command in OPTIONS else {}
        self._keywords = keywords | ({"out": OUT} if "out" in self._parameters else {})

    @property
    def key(self) -> str:
        """A folder's name, which differs between jobs."""
        stated = json.dumps([self._arguments, self._keywords], default=str, sort_keys=True)
        return f"{self.command.strip('-').replace(' ', '-')}-{digest(stated)}"

    @property
    def has_function(self) -> bool:
        return self.command in OPTIONS

    def as_call(self, out: Path) -> dict[str, object]:
        function = OPTIONS[self.command].function_name()
        return {"function": function, "arguments": self._arguments, "keywords": self._with(out)}

    def as_words(self, out: Path) -> list[str]:
        words = [*self.command.split(), *self._arguments]
        for name, value in self._with(out).items():
            flag = "--config" if name == "config" else self._parameters[name].flags[0]
            if isinstance(value, bool):
                words.append(flag.split("/")[0 if value else 1])
                continue
            for each in value if isinstance(value, list) else [value]:
                words += [flag, each]
        return [str(word) for word in words]

    def _with(self, out: Path) -> dict[str, object]:
        return {name: out if value == OUT else value for name, value in self._keywords.items()}


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:8]
