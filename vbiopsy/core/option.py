"""How a setting appears as an option of a command."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal


@dataclass(frozen=True)
class Option:
    """Goes in a field's `Annotated`, where the field's name, type, default and docstring do not say it all.

    Of several, as where an alias is annotated again, the later ones override what they set.
    """

    metavar: str = ""
    """What stands for the value in --help."""
    help: str = ""
    """For a field without a docstring, as in a type alias that several commands share."""
    default: str = ""
    """The default in words, where the command works it out."""
    flags: tuple[str, ...] = ()
    """On the command line, if not the field's name with hyphens."""
    argument: bool = False
    """It is given by position, on the command line and in Python."""
    positional: bool = False
    """It may be given by position in Python alone."""
    python_only: bool = False
    """It cannot be typed, as a network cannot."""
    one_text: bool = False
    """A sequence that is typed as one value, which its own validator splits."""
    parse: Callable[[Any], object] | None = None
    """From what was typed to the value, where the type alone does not tell."""
    sets: str = ""
    """The dotted key of `Config` that this option overrides: one setting, or a whole section."""
    without: tuple[str, ...] = ()
    """Of a group of settings, those that this command does not offer."""
    table: Literal["", "of values", "of files"] = ""
    """It may be a table, and so a DataFrame. TABLE or SCORES as the metavar says so too, and so does `lists_files`."""
    lists_files: Callable[[Path], Mapping[Path, str]] | None = None
    """For a table that names files: each of them, with what the table calls it. They are inputs too."""
