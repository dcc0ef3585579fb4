"""A list of commands under headings, in plain text."""

from typing import Any

from typer.core import TyperGroup

# Click cuts a summary short at the end of the line; with room to spare it is wrapped instead.
_SUMMARY_CHARACTERS = 200


class Sections(TyperGroup):
    """Lists each command under its `rich_help_panel`, which Typer itself heeds only when it draws boxes."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        sections: dict[str, list[tuple[str, str]]] = {}
        for name, command in self.commands.items():
            heading = getattr(command, "rich_help_panel", None) or "Commands"
            sections.setdefault(heading, []).append(
                (name.ljust(width), command.get_short_help_str(_SUMMARY_CHARACTERS))
            )
        for heading, rows in sections.items():
            with formatter.section(heading):
                formatter.write_dl(rows)
