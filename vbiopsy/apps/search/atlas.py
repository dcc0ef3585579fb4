"""`vbiopsy search atlas`: an index as a map, in which similar tissue lies together."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from vbiopsy.apps.search.index.atlas import atlas_points, umap_layout
from vbiopsy.apps.search.index.index import Index
from vbiopsy.apps.search.options import AtlasOptions
from vbiopsy.apps.search.report.atlas import atlas_section
from vbiopsy.apps.search.report.hits import contents_section
from vbiopsy.runs.command import command
from vbiopsy.runs.results import Result, Results

SLIDES_FOR_MEANS = 100


@dataclass(frozen=True, eq=False)
class AtlasResult(Result):
    points: pd.DataFrame
    """`umap_1, umap_2`, and the name, slide, patient and labels of the tile that stands for each point."""


@command
def search_atlas(options: AtlasOptions) -> AtlasResult:
    opened = Index(options.index)
    catalog = opened.catalog
    allowed = catalog.allowed(options.where)
    target = options.target or next(iter(catalog.choices), None)
    classes = catalog.values(target) if target else np.full(len(opened), "")
    per = options.per or ("slide" if len(np.unique(catalog.codes("slide")[allowed])) >= SLIDES_FOR_MEANS else "tile")
    with Results(options, has_statuses=False) as folder:
        vectors, rows = atlas_points(opened, allowed, per, options.seed)
        layout = umap_layout(vectors, options.seed)
        points = catalog.table.iloc[catalog.source_of_row[rows]].assign(umap_1=layout[:, 0], umap_2=layout[:, 1])
        folder.write_table("atlas.csv", points)
        sections = [atlas_section(opened, rows, layout, classes[rows], per), contents_section(opened, pictures=False)]
        folder.settle(target=target, per=per)
        folder.finish("Atlas", sections)
    return AtlasResult(folder.path, f"Mapped {len(rows):,} {per}s.", (), points.reset_index(drop=True))
