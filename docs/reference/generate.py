"""Write commands.md and settings.md from the code: `make reference`."""

import inspect
from collections.abc import Iterator
from pathlib import Path

from vbiopsy.cli.app import COMMANDS
from vbiopsy.runs.command_line import default_of, help_of, metavar_of
from vbiopsy.runs.default_config import default_config
from vbiopsy.runs.options import Options
from vbiopsy.runs.parameters import Parameter, parameters_of

GENERATED = "<!-- Written by `make reference`. Change the code, not this page. -->"
COMMANDS_START = """# Commands and their options

Each command is also a Python function that takes the same options as keywords. An option that may be repeated takes a
list there, and one of the form `COLUMN=VALUE` takes a dictionary.

Every command takes `--config FILE`, and every other option can be set in that file.
An option with a dotted key, such as
`validation.folds`, is one of the general [settings](settings.md). Any option can also go under `commands`, by the
function's name and its keyword. What you type on the command line overrides the file.

```yaml
seed: 1
commands:
  train_ensemble:
    members: 3
    target: [grade]
```"""
SETTINGS_START = """# Settings

These settings hold for every command that has a use for them. Put those that you want to change in a YAML file, and
give it to a command such as `vbiopsy run` with `--config`.
A misspelt key is an error. Each command's own options are under [commands](commands.md)."""


def commands_page() -> str:
    contents = [f"- {heading}: {', '.join(map(_link, kinds))}" for heading, kinds in COMMANDS.items()]
    sections = [part for kinds in COMMANDS.values() for kind in kinds for part in _section(kind)]
    return "\n\n".join([GENERATED, COMMANDS_START, "\n".join(contents), *sections]) + "\n"


def settings_page() -> str:
    return f"{GENERATED}\n\n{SETTINGS_START}\n\n```yaml\n{default_config()}```\n"


def _link(kind: type[Options]) -> str:
    return f"[`{kind.COMMAND}`](#{kind.COMMAND.replace(' ', '-')})"


def _section(kind: type[Options]) -> Iterator[str]:
    yield f"## {kind.COMMAND}"
    yield _as_text(inspect.cleandoc(kind.__doc__ or "").replace("\b\n", ""))
    yield f"In Python this is `vbiopsy.{kind.function_name()}`."
    rows = [_row(parameter) for parameter in parameters_of(kind).values()]
    if rows:
        yield "\n".join(["| Option | Keyword | Meaning | Default |", "|---|---|---|---|", *rows])


def _row(parameter: Parameter) -> str:
    option = parameter.option
    if option.python_only:
        typed = "(Python only)"
    else:
        flags = "" if option.argument else ", ".join(parameter.flags).replace("/", ", ")
        typed = f"`{f'{flags} {metavar_of(parameter)}'.strip()}`"
    keyword = f"`{parameter.name}`"
    if "." in option.sets:
        keyword += f" (`{option.sets}`)"
    default = "required" if parameter.required else default_of(parameter)
    cells = typed, keyword, _as_text(help_of(parameter)), _as_text(default)
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def _as_text(text: str) -> str:
    """Markdown would take <model> for a tag."""
    parts = text.split("`")
    parts[::2] = [part.replace("<", "&lt;") for part in parts[::2]]
    return "`".join(parts)


PAGES = {"commands.md": commands_page, "settings.md": settings_page}

if __name__ == "__main__":
    for name, page in PAGES.items():
        Path(__file__).with_name(name).write_text(page(), encoding="utf-8")
