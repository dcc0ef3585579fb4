"""Every setting with its default and its meaning, as YAML."""

import math
import textwrap
from collections.abc import Iterator

import yaml

from vbiopsy.core.settings import Settings
from vbiopsy.runs.config import Config

HEADER = "# The default settings, as `vbiopsy config` prints them. A file for --config needs only what it changes.\n"


def default_config() -> str:
    return "\n".join([HEADER, *_lines(Config(), indent=""), ""])


def _lines(settings: Settings, indent: str) -> Iterator[str]:
    values = settings.model_dump(mode="json")
    for name, field in type(settings).model_fields.items():
        section = getattr(settings, name)
        if isinstance(section, Settings):
            yield ""
        comment = f"{indent}# "
        yield from textwrap.wrap(field.description or "", 120, initial_indent=comment, subsequent_indent=comment)
        if isinstance(section, Settings):
            yield f"{indent}{name}:"
            yield from _lines(section, indent + "  ")
        else:
            flow = yaml.safe_dump([values[name]], default_flow_style=True, sort_keys=False, width=math.inf)
            yield f"{indent}{name}: {flow.strip()[1:-1]}"
