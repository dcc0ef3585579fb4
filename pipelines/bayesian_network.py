"""The DCIS paper's Bayesian network on the Duke recurrences: three MRI features with six clinical factors.

python pipelines/bayesian_network.py --data DIR --out DIR [--quick]
"""

from pathlib import Path
from typing import Annotated

import pandas as pd
import typer

import vbiopsy
from vbiopsy.core.tables import numbers, read_table
from vbiopsy.report.page import render_page
from vbiopsy.report.words import with_interval
from vbiopsy.runs.folder import ResultsFolder

# Chosen before any result: the tumor's size, its washout and its wash-in.
SCORES = ["Volume_cu_mm_Tumor", "SER_map_mean_tumor", "WashinRate_map_mean_tumor"]
COLUMNS = {
    "Patient ID": "patient",
    "Staging(Tumor Size)# [T]": "T stage",
    "Staging(Nodes)#(Nx replaced by -1)[N]": "N stage",
    "TumorGradeN": "nuclear grade",
    "ER": "ER",
    "HER2": "HER2",
    "Recurrence event(s)": "recurrence",
}
QUICK_PATIENTS = 200


def clinical_table(path: Path) -> pd.DataFrame:
    """The workbook's columns under short names, with age in years and one time for each patient."""
    table = read_table(path)

    def days(pattern: str) -> pd.DataFrame:
        return table.filter(regex=pattern).apply(lambda column: numbers(table[column.name]))

    recurred, last_seen = days("^Days to (local|distant) rec").min(axis=1), days("^Days to last").max(axis=1)
    age = -numbers(table["Date of Birth (Days)"]) / 365.25
    return table[list(COLUMNS)].rename(columns=COLUMNS).assign(age=age, years=recurred.fillna(last_seen) / 365.25)


def main(
    data: Annotated[Path, typer.Option(help="Folder that holds duke-features-clinical.")],
    out: Annotated[Path, typer.Option(help="Folder for the results.")],
    quick: Annotated[bool, typer.Option("--quick", help=f"The first {QUICK_PATIENTS} patients.")] = False,
) -> None:
    duke = data / "duke-features-clinical"
    with ResultsFolder(out, "pipelines/bayesian_network.py") as folder:
        clinical = clinical_table(duke / "clinical.csv").iloc[: QUICK_PATIENTS if quick else None]
        result = vbiopsy.bayesian_network(
            duke / "imaging_features.csv.gz",
            clinical=folder.write_table("clinical.csv", clinical),
            event="recurrence",
            time="years",
            use_scores=SCORES,
            factors=["age", "ER", "HER2", "nuclear grade", "T stage", "N stage"],
            cuts={"age": [50], "T stage": [1, 2], "N stage": [0]},
            roots=["age"],
            out=out / "duke",
        )
        notices = ["A quick run on part of the patients: its figures mean nothing."] * quick
        folder.write_text("report.html", render_page("Duke recurrences", result.sections, notices))
    validation = result.validation
    typer.echo(result.headline)
    typer.echo(f"Without the MRI features {with_interval(validation.without_scores)}.")
    typer.echo(f"Pooled leave-one-out AUROC {validation.pooled_auroc:.3f}.\nOpen {out / 'report.html'}")


if __name__ == "__main__":
    typer.run(main)
