"""`vbiopsy search atlas`: an index as a map, in which similar tissue lies together."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from vbiopsy.apps.search.index.atlas import atlas_points, umap_layout
from vbiopsy.apps.search.index.catalog import Filter
from vbiopsy.apps.search.index.index import Index
from vbiopsy.apps.search.report.atlas import atlas_section
from vbiopsy.apps.search.report.hits import contents_section
from vbiopsy.core.errors import InputError
from vbiopsy.report.page import render_page
from vbiopsy.runs.config import resolve_config
from vbiopsy.runs.folder import ResultsFolder
from vbiopsy.runs.invocation import command
from vbiopsy.runs.old_config import write_config

UNITS = ("tile", "slide", "patient")
SLIDES_FOR_MEANS = 100


@dataclass(frozen=True)
class AtlasResult:
    folder: Path
    points: pd.DataFrame
    """`umap_1, umap_2`, and the name, slide, patient and labels of the tile that stands for each point."""
    headline: str
    failures: tuple[str, ...] = ()


@command
def search_atlas(
    index: Path | str,
    *,
    out: Path | str,
    target: str | None = None,
    per: str | None = None,
    where: Filter | None = None,
    seed: int | None = None,
) -> AtlasResult:
    """One point for each tile, slide or patient; by default slides, if there are 100. `target` colors them."""
    if per not in (None, *UNITS):
        raise InputError(f"per is {per!r}; use {', '.join(UNITS)}")
    opened, seed = Index(index), resolve_config(seed=seed).seed
    catalog = opened.catalog
    allowed, target = catalog.allowed(where), target or next(iter(catalog.choices), None)
    classes = catalog.values(target) if target else np.full(len(opened), "")
    per = per or ("slide" if len(np.unique(catalog.codes("slide")[allowed])) >= SLIDES_FOR_MEANS else "tile")
    with ResultsFolder(out, "search atlas") as folder:
        vectors, rows = atlas_points(opened, allowed, per, seed)
        layout = umap_layout(vectors, seed)
        points = catalog.table.iloc[catalog.source_of_row[rows]].assign(umap_1=layout[:, 0], umap_2=layout[:, 1])
        folder.write_table("atlas.csv", points)
        sections = [atlas_section(opened, rows, layout, classes[rows], per), contents_section(opened, pictures=False)]
        write_config(folder, resolve_config(seed=seed))
        folder.write_text("report.html", render_page("Atlas", sections))
    return AtlasResult(folder.path, points.reset_index(drop=True), f"Mapped {len(rows):,} {per}s.")
