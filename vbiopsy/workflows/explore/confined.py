"""A folder may have come from someone else, so nothing that it points to outside itself is read."""

from pathlib import Path

from vbiopsy.core.errors import InputError


def inside(folder: Path, name: str = "") -> Path:
    """`folder / name`, unless it or anything under it leads outside `folder`. It need not exist."""
    path, root = folder / name, folder.resolve()
    for place in (path, *path.rglob("*")) if path.resolve().is_relative_to(root) else (path,):
        if not place.resolve().is_relative_to(root):
            raise InputError(f"{place} leads outside {folder}, so it is not shown; put a copy in its place")
    return path
