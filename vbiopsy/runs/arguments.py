"""What only Python can give a command: a DataFrame for a table, a result or model for its folder, and no `out`."""

from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from vbiopsy.core.errors import naming
from vbiopsy.runs.parameters import Parameter

if TYPE_CHECKING:
    import pandas as pd


class Arguments(ExitStack):
    """Turns such values into paths, which hold until the block ends. Any temporary folder is removed then."""

    def path_for(self, parameter: Parameter, value: Any, number: int | None = None) -> object:
        if not parameter.names_files or parameter.name == "out" or isinstance(value, str | Path | None):
            return value
        if parameter.container == "sequence" and isinstance(value, list | tuple) and number is None:
            return [self.path_for(parameter, item, position) for position, item in enumerate(value, start=1)]

        import pandas as pd

        if isinstance(value, pd.DataFrame | pd.Series):
            name = parameter.name if number is None else f"{parameter.name} {number}"
            return self._table(parameter, value, f"{name} DataFrame") if parameter.table else value
        folder = getattr(value, "folder", "")
        if isinstance(folder, Path):
            return folder
        if folder is None and hasattr(value, "save"):
            return value.save(self.temporary_folder() / parameter.name)
        return value

    def temporary_folder(self) -> Path:
        """Only its user can read it."""
        return Path(self.enter_context(TemporaryDirectory(prefix="vbiopsy-")))

    def _table(self, parameter: Parameter, table: "pd.DataFrame | pd.Series", name: str) -> Path:
        from vbiopsy.core.tables.frames import csv_text
        from vbiopsy.core.tables.held import holding

        with naming(name):
            text = csv_text(table)
        return self.enter_context(holding(self._place(parameter, table, name), text))

    def _place(self, parameter: Parameter, table: "pd.DataFrame | pd.Series", name: str) -> Path:
        """Commands look beside a table: for the files that it names, or for the study that made it."""
        from vbiopsy.core.tables.held import held_text
        from vbiopsy.runs.kept import origin_of

        origin = origin_of(table)
        if origin and origin.kind == parameter.table and parameter.option.argument:
            folder = origin.files.folder or origin.files.write(self.temporary_folder() / "results")
            if held_text(folder / origin.name) is None:
                return folder / origin.name
        if parameter.table == "of files":
            return Path(name)
        return Path("(memory)", name)  # nothing lies beside it
