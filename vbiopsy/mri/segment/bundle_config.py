"""A MONAI bundle's inference config, read as data. MONAI's own parser would import and evaluate what it names."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from vbiopsy.core.errors import InputError
from vbiopsy.mri.segment.folders import read_json

MAX_VALUES = 10_000
"""In one component once its references are followed, which also ends circular ones."""
_NOT_ARGUMENTS = {"_target_", "_disabled_", "_desc_", "_requires_", "_mode_"}


@dataclass(frozen=True)
class Component:
    """A class that the config names, with its arguments not yet resolved."""

    config: "BundleConfig"
    fields: dict[str, Any]

    @property
    def name(self) -> str:
        """Without its module if that is one of MONAI's."""
        return re.sub(r"^monai\.(\w+\.)*", "", str(self.fields["_target_"]))

    def argument(self, key: str, default: Any = None) -> Any:
        return self.config.plain(self.fields.get(key, default))

    def arguments(self, without: frozenset[str] = frozenset()) -> dict[str, Any]:
        return {key: self.argument(key) for key in self.fields if key not in _NOT_ARGUMENTS | without}


@dataclass(frozen=True)
class BundleConfig:
    path: Path
    root: Any

    @classmethod
    def read(cls, path: Path) -> "BundleConfig":
        try:
            root = read_json(path) if path.suffix == ".json" else yaml.safe_load(path.read_bytes())
        except yaml.YAMLError as error:
            raise InputError(f"{path} is not plain YAML ({error}); correct it") from error
        if not isinstance(root, dict):
            raise InputError(f"{path} holds no named entries; use the bundle's inference config")
        return cls(path, root)

    def components(self, key: str) -> list[Component]:
        """What a top-level entry names, with each Compose opened; nothing if there is no such entry."""
        found: list[Component] = []
        pending = [self.root[key]] if key in self.root else []
        for _ in range(MAX_VALUES):
            if not pending:
                return found
            entry = self._followed(pending.pop(0))
            if isinstance(entry, list):
                pending[:0] = entry
            elif not isinstance(entry, dict) or "_target_" not in entry:
                raise InputError(f"{self.path}: {key} names no class; give it a `_target_`")
            elif str(self.plain(entry.get("_disabled_"))).lower() != "true":
                if Component(self, entry).name == "Compose":
                    pending.insert(0, entry.get("transforms", []))
                else:
                    found.append(Component(self, entry))
        raise self._endless()

    def plain(self, entry: Any) -> Any:
        """Numbers, text, lists and mappings, with references filled in."""
        budget = iter(range(MAX_VALUES))

        def resolved(value: Any, depth: int) -> Any:
            if next(budget, None) is None or depth > 20:
                raise self._endless()
            value = self._followed(value)
            if isinstance(value, list):
                return [resolved(item, depth + 1) for item in value]
            if isinstance(value, dict) and "_target_" in value:
                raise InputError(f"{self.path} passes an object ({value['_target_']}) as an argument; use plain values")
            if isinstance(value, dict):
                return {key: resolved(item, depth + 1) for key, item in value.items()}
            return value

        return resolved(entry, 0)

    def _followed(self, value: Any) -> Any:
        for _ in range(MAX_VALUES):
            if isinstance(value, str) and value.startswith("$"):
                raise InputError(
                    f"{self.path} needs the expression {value!r}, and none is ever run; write out its value"
                )
            if not isinstance(value, str) or not value.startswith(("@", "%")):
                return value
            reference, value = value, self.root
            try:
                for part in re.split("#|::", reference[1:]):
                    value = value[int(part) if isinstance(value, list) else part]
            except (LookupError, TypeError, ValueError) as error:
                raise InputError(
                    f"{self.path} refers to {reference}, which is not in it; write out its value"
                ) from error
        raise self._endless()

    def _endless(self) -> InputError:
        return InputError(f"{self.path} has references that never end; write out their values")
