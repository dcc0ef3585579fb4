"""`vbiopsy search precision`: how often a tile's hits among other patients share its label."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from vbiopsy.apps.search.index.evaluation import label_matches, precision_table
from vbiopsy.apps.search.index.index import Index
from vbiopsy.apps.search.index.search import MOST_HITS
from vbiopsy.apps.search.options import PrecisionOptions
from vbiopsy.apps.search.report.hits import contents_section
from vbiopsy.apps.search.report.precision import precision_section
from vbiopsy.core.errors import InputError
from vbiopsy.report.accuracy import estimates_in
from vbiopsy.report.words import with_interval
from vbiopsy.runs.command import command
from vbiopsy.runs.results import Result, Results

MOST_QUERIES = 2000


@dataclass(frozen=True, eq=False)
class PrecisionResult(Result):
    table: pd.DataFrame
    """`label, k, queries, precision, ci_low, ci_high, chance`; the first rows are over all labels."""


@command
def search_precision(options: PrecisionOptions) -> PrecisionResult:
    target = options.target
    ks = sorted(set(options.k))
    if not ks or not 1 <= ks[0] <= ks[-1] <= MOST_HITS:
        raise InputError(f"k is {ks}; give numbers from 1 to {MOST_HITS}")
    opened = Index(options.index)
    labels = np.where(opened.catalog.allowed(options.where), opened.catalog.values(target), "")
    patients = opened.catalog.values("patient")
    labelled = np.flatnonzero(labels != "")
    if len(set(labels[labelled])) < 2:
        raise InputError(f"the tiles have fewer than two values of {target}; choose another --target or filter")
    unknown = np.count_nonzero(patients[labelled] == "")
    if unknown:
        raise InputError(
            f"nothing says whose {unknown:,} of the tiles are, so they would find their own slide; add them again with "
            "--labels and --group or, if every file is another patient, with --group file"
        )
    with Results(options, has_statuses=False) as folder:
        rows = np.sort(np.random.default_rng(options.seed).permutation(labelled)[:MOST_QUERIES])
        slides = opened.catalog.codes("slide") if options.one_a_slide else None
        matches = label_matches(opened.vectors, labels, patients, rows, ks[-1], slides=slides, codes=opened.codes)
        table = precision_table(matches, ks)
        folder.write_table("precision.csv", table)
        first = table.iloc[0]
        precision = with_interval(estimates_in(table, "precision", "ci")[0], ".2f")
        headline = (
            f"Precision at {first['k']} is {precision} for {target}, over {len(rows):,} queries, own patient left out; "
            f"chance is {first['chance']:.2f}."
        )
        sections = [precision_section(table, headline), contents_section(opened, pictures=False)]
        folder.finish("Precision of the search", sections)
    return PrecisionResult(folder.path, headline, (), table)
