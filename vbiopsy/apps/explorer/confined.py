"""A folder may have come from someone else, so nothing that it points to outside itself is read."""

import os
from pathlib import Path

from vbiopsy.core.errors import InputError


def inside(folder: Path, name: str = "") -> Path:
    """`folder / name`, unless it or anything under it leads outside `folder`. It need not exist."""
    root = folder.resolve()
    pending = [folder / name]
    seen = set()
    while pending:
        place = pending.pop()
        target = Path(os.path.realpath(place))  # Path.resolve raises on a loop of links
        if not target.is_relative_to(root):
            raise InputError(f"{place} leads outside {folder}, so it is not shown; put a copy in its place")
        if target not in seen and target.is_dir():
            seen.add(target)
            pending += place.iterdir()
    return folder / name
