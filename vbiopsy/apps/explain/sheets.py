"""What every explanation leaves: labelled strips, animations, single tiles and a table."""

from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

import numpy as np
import pandas as pd

from vbiopsy.apps.explain.methods.strips import Sheet, Strip
from vbiopsy.apps.explain.report.strips import save_animation, sheet_blocks, sheet_frames, sheet_picture
from vbiopsy.core.files import atomic_folder, file_stem
from vbiopsy.histology.tiles import write_tile
from vbiopsy.report.page import Block, Text
from vbiopsy.runs.folder import ResultsFolder

STEPS_FILE = "steps.csv"
SHEET_OUTPUTS = ("strips", "animations", "tiles", STEPS_FILE)
MOST_SHEETS_SHOWN = 24


@dataclass(frozen=True)
class WrittenSheets:
    steps: pd.DataFrame
    """As in steps.csv: `sheet, strip, step, position, file`, then the scores."""
    blocks: list[Block]
    """For the report."""


def write_sheets(folder: ResultsFolder, sheets: Iterable[Sheet], caption: str = "") -> WrittenSheets:
    """Write strips/, animations/, tiles/ and steps.csv. Only one sheet of a generator is in memory at a time."""
    for name in SHEET_OUTPUTS:
        folder.check(name)
    sheets = iter(sheets)
    tables = []
    stems = set[str]()
    blocks: list[Block] = []
    first = list(islice(sheets, 1))  # a model that does not work is refused before earlier results are touched
    with ExitStack() as stack:
        strips, animations, tiles = (stack.enter_context(atomic_folder(folder.claim(n))) for n in SHEET_OUTPUTS[:3])
        for sheet in chain(first, sheets):
            stem = file_stem(sheet.name)
            if stem.lower() in stems:
                stem += f"~{len(stems)}"
            stems.add(stem.lower())
            picture, frames = sheet_picture(sheet), sheet_frames(sheet)
            write_tile(strips / f"{stem}.png", picture, sheet.synthetic)
            save_animation(frames, animations / f"{stem}.gif", synthetic=sheet.synthetic)
            for number, strip in enumerate(sheet.strips, start=1):
                tables.append(_write_strip(sheet, strip, tiles, f"{stem}/{number}"))
            if len(stems) <= MOST_SHEETS_SHOWN:
                blocks += sheet_blocks(sheet, picture, frames, f"{sheet.name}. {caption}".strip())
    if len(stems) > MOST_SHEETS_SHOWN:
        blocks.append(Text(f"The first {MOST_SHEETS_SHOWN} of {len(stems)} are shown; the folder strips holds all."))
    steps = pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=["sheet", "strip"])
    folder.write_table(STEPS_FILE, steps)
    return WrittenSheets(steps, blocks)


def _write_strip(sheet: Sheet, strip: Strip, tiles: Path, prefix: str) -> pd.DataFrame:
    steps = np.arange(1, len(strip.tiles) + 1)
    names = [f"{prefix}-{step:02}.png" for step in steps]
    for name, tile in zip(names, strip.tiles, strict=True):
        write_tile(tiles / name, tile, sheet.synthetic)
    about = {"sheet": sheet.name, "strip": strip.name, "step": steps, "position": np.float32(strip.positions)}
    table = pd.DataFrame(about | {"file": [f"tiles/{name}" for name in names]})
    return table.join(strip.scores.astype(np.float32).reset_index(drop=True), rsuffix="_score")
