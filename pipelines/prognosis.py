"""Prognostic models on three public cohorts: Duke's recurrences, I-SPY1's response, and colorectal survival.

    python pipelines/prognosis.py --data DIR --out DIR [--quick]

The covariates, horizons and sites were chosen before any result.
"""

import time
from pathlib import Path
from typing import Annotated

import pandas as pd
import typer
from bayesian_network import clinical_table
from pancancer import scorers
from pancancer.fields import COLORECTAL, list_fields

import vbiopsy
from vbiopsy.core.tables import read_table
from vbiopsy.runs.folder import ResultsFolder


def duke(data: Path, folder: ResultsFolder) -> dict[str, object]:
    """The scanner's maker stands in for the site."""
    source = data / "duke-features-clinical"
    clinical = clinical_table(source / "clinical.csv").assign(maker=read_table(source / "clinical.csv")["Manufacturer"])
    return {
        "scores": source / "imaging_features.csv.gz",
        "clinical": folder.write_table("duke.csv", clinical),
        "event": "recurrence",
        "time": "years",
        "time_unit": "years",
        "horizon": 5,
        "covariates": ["age", "T stage", "N stage", "nuclear grade"],
        "categorical": ["ER", "HER2"],
        "missing_values": {"N stage": [-1]},
        "site": "maker",
    }


def ispy1(data: Path, _: ResultsFolder) -> dict[str, object]:
    source = data / "ispy1-features-clinical"
    return {
        "scores": source / "radiomics.csv.gz",
        "clinical": source / "clinical_and_imaging_info.xlsx",
        "binary_outcomes": ["pcr"],
        "covariates": ["age"],
        "categorical": ["hr", "her2"],
        "site": "site",
    }


def colorectal(data: Path, folder: ResultsFolder) -> dict[str, object]:
    """Each patient's signatures are read from their tiles by scorers that were trained on other patients."""
    pack = vbiopsy.load_pack("pancancer")
    bags = scorers.write_bags(list_fields(data), "colorectal", pack.extractor, folder.private / "bags")
    labels = folder.write_table("signatures.csv", pd.read_csv(data / COLORECTAL / "signature_scores.csv.gz"))
    trained = folder.path / "colorectal-scorers"
    vbiopsy.train_scorers(bags, labels=labels, pack="pancancer", method="ridge", out=trained)
    table = pd.read_csv(data / COLORECTAL / "survival.csv")
    clinical = {
        "patient": table["patient"],
        "death": table["OS"],
        "years": table["OS.time"] / 365.25,
        "age": table["age_at_initial_pathologic_diagnosis"],
        "stage": table["ajcc_pathologic_tumor_stage"].str.extract("Stage (IV|I+)")[0],
        "hospital": table["patient"].str.split("-").str[1],
    }
    return {
        "scores": trained / "scores.csv",
        "clinical": folder.write_table("colorectal.csv", pd.DataFrame(clinical)),
        "event": "death",
        "time": "years",
        "time_unit": "years",
        "horizon": 3,
        "covariates": ["age", "stage"],
        "site": "hospital",
    }


def main(
    data: Annotated[Path, typer.Option(help="Folder that holds the public data sets.")],
    out: Annotated[Path, typer.Option(help="Folder for the results.")],
    quick: Annotated[bool, typer.Option("--quick", help="One repeat, and without the colorectal tiles.")] = False,
) -> None:
    with ResultsFolder(out, "pipelines/prognosis.py") as folder:
        for cohort in (duke, ispy1) if quick else (duke, ispy1, colorectal):
            options = cohort(data, folder)
            start = time.process_time()
            result = vbiopsy.prognosis(**options, repeats=1 if quick else None, out=out / cohort.__name__)
            typer.echo(f"{cohort.__name__}, in {time.process_time() - start:.0f} s of CPU:\n{result.headline}")
            typer.echo(f"Open {result.folder / 'report.html'}\n")


if __name__ == "__main__":
    typer.run(main)
