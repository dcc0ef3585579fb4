"""`vbiopsy search precision`: how often a tile's hits among other patients share its label."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from vbiopsy.apps.search.index.catalog import Filter
from vbiopsy.apps.search.index.evaluation import label_matches, precision_table
from vbiopsy.apps.search.index.index import Index
from vbiopsy.apps.search.index.search import MOST_HITS
from vbiopsy.apps.search.report.hits import contents_section
from vbiopsy.apps.search.report.precision import precision_section
from vbiopsy.core.errors import InputError
from vbiopsy.report.page import render_page
from vbiopsy.runs.config import resolve_config
from vbiopsy.runs.folder import ResultsFolder
from vbiopsy.runs.invocation import command
from vbiopsy.runs.old_config import write_config

MOST_QUERIES = 2000
USUAL_K = (5, 10, 20)


@dataclass(frozen=True)
class PrecisionResult:
    folder: Path
    table: pd.DataFrame
    """`label, k, queries, precision, ci_low, ci_high, chance`; the first rows are over all labels."""
    headline: str
    failures: tuple[str, ...] = ()


@command
def search_precision(
    index: Path | str,
    *,
    out: Path | str,
    target: str = "label",
    k: Sequence[int] = USUAL_K,
    where: Filter | None = None,
    one_a_slide: bool = False,
    seed: int | None = None,
) -> PrecisionResult:
    """Each labelled tile, or a sample of them, is a query. `where` restricts both queries and hits."""
    ks, rng = sorted(set(k)), np.random.default_rng(resolve_config(seed=seed).seed)
    if not ks or not 1 <= ks[0] <= ks[-1] <= MOST_HITS:
        raise InputError(f"k is {ks}; give numbers from 1 to {MOST_HITS}")
    opened = Index(index)
    labels = np.where(opened.catalog.allowed(where), opened.catalog.values(target), "")
    patients, labelled = opened.catalog.values("patient"), np.flatnonzero(labels != "")
    if len(set(labels[labelled])) < 2:
        raise InputError(f"the tiles have fewer than two values of {target}; choose another --target or filter")
    if unknown := np.count_nonzero(patients[labelled] == ""):
        raise InputError(
            f"nothing says whose {unknown:,} of the tiles are, so they would find their own slide; add them again with "
            "--labels and --group or, if every file is another patient, with --group file"
        )
    with ResultsFolder(out, "search precision") as folder:
        rows = np.sort(rng.permutation(labelled)[:MOST_QUERIES])
        slides = opened.catalog.codes("slide") if one_a_slide else None
        matches = label_matches(opened.vectors, labels, patients, rows, ks[-1], slides=slides, codes=opened.codes)
        table = precision_table(matches, ks)
        folder.write_table("precision.csv", table)
        first = table.iloc[0]
        headline = (
            f"Precision at {first['k']} is {first['precision']:.2f} ({first['ci_low']:.2f} to {first['ci_high']:.2f}) "
            f"for {target}, over {len(rows):,} queries, own patient left out; chance is {first['chance']:.2f}."
        )
        sections = [precision_section(table, headline), contents_section(opened, pictures=False)]
        write_config(folder, resolve_config(seed=seed))
        folder.write_text("report.html", render_page("Precision of the search", sections))
    return PrecisionResult(folder.path, table, headline)
