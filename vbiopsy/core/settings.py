"""Base classes for what users set and for what vbiopsy stores as JSON."""

import json
from collections.abc import Collection
from pathlib import Path
from typing import ClassVar, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from vbiopsy.core.errors import InputError, described
from vbiopsy.core.files import atomic_file


class Settings(BaseModel):
    """Immutable and strict: a misspelt key is an error. A field's docstring is its comment in the YAML files."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True, allow_inf_nan=False)


class Document(Settings):
    """A stored JSON file. To change one, raise VERSION and bring older files up to date in `migrate`."""

    FORMAT: ClassVar[str]
    VERSION: ClassVar[int] = 1

    @classmethod
    def migrate(cls, fields: dict[str, object], version: int) -> dict[str, object]:
        return fields

    def write(self, path: Path) -> None:
        fields = {"format": self.FORMAT, "version": self.VERSION, **self.model_dump(mode="json")}
        with atomic_file(path) as temporary:
            temporary.write_text(json.dumps(fields, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            fields = json.loads(path.read_bytes())
        except (OSError, ValueError) as error:
            raise InputError(f"{path} cannot be read as a {cls.FORMAT} ({error}); check the path") from error
        if not isinstance(fields, dict) or fields.pop("format", None) != cls.FORMAT:
            raise InputError(f"{path} is not a {cls.FORMAT}; check the path")
        version = fields.pop("version", None)
        if version not in range(1, cls.VERSION + 1):
            raise InputError(
                f"{path} has format version {version}, and this release reads up to {cls.VERSION}; upgrade vbiopsy"
            )
        try:
            return cls.model_validate(cls.migrate(fields, version))
        except ValidationError as error:
            raise InputError(f"{path} is damaged ({explain(error)}); copy or make it again") from error


def explain(error: ValidationError, unnamed: Collection[str] = ()) -> str:
    """Pydantic's findings as one line, each with its dotted key and the value received.

    `unnamed` are groups whose keys the user gave as if they stood at the top.
    """
    findings = []
    for finding in error.errors():
        place = finding["loc"]
        key = ".".join(map(str, place[1:] if place and place[0] in unnamed else place))
        cause = finding["msg"].removeprefix("Value error, ")
        if finding["type"] == "extra_forbidden":
            findings.append(f"{key} is not a known key")
        elif isinstance(finding["input"], dict):
            findings.append(f"{key}: {cause}".removeprefix(": "))
        else:
            received = finding["input"]
            shown = repr(received) if isinstance(received, list | tuple) else described(received)
            findings.append(f"{key}: {cause}, got {shown}")
    return "; ".join(findings)
