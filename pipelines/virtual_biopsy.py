"""The paper's virtual-biopsy study on the public tables that come closest to it.

    python pipelines/virtual_biopsy.py --data DIR --out DIR [--quick]

One set pairs MRI features with histology features; the other pairs real CTransPath vectors with expression signatures,
and shows what the same code finds where the link is strong. For images paired with slides, see `vbiopsy data pull`.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import numpy as np
import pandas as pd
import typer

import vbiopsy
from vbiopsy.apps.study.report.sections import result_sections
from vbiopsy.core.tables import read_features
from vbiopsy.report.manuscript.checklist import prose
from vbiopsy.report.manuscript.wording import PLAIN
from vbiopsy.report.page import Section, Table, Text, render_page
from vbiopsy.runs.config import Config, resolve_config
from vbiopsy.runs.folder import ResultsFolder

PAPER = Path(__file__).parents[1] / "configs" / "paper.yaml"
REPEATS = 5
# Chosen for their biology, before any result: lymphocytes in the tumor against two immune expression scores.
LYMPHOCYTES = "DENSITY..LYMPHOCYTE.CELLS..IN..TUMOR._HE"
MEASURED = ("CD8A", "LIexpression_score")


@dataclass(frozen=True)
class Experiment:
    name: str
    title: str
    inputs: Path
    targets: Path
    cohort: Path
    config: Config


def experiments(data: Path, folder: ResultsFolder, quick: bool) -> list[Experiment]:
    brca, esca = data / "paired-tcga-brca", data / "tcga-esca"
    mri, histology, signatures = (
        brca / "mri_radiomics.csv",
        brca / "histology_hif.csv.gz",
        esca / "signature_scores.csv.gz",
    )
    slides = read_features(esca / "ctranspath_slide_means.csv.gz").values
    slides = slides.groupby(slides.index.str[:12].rename("patient")).mean()
    vectors = folder.write_table("tables/esca_vectors.csv", slides.reset_index())
    expression = read_features(brca / "immune_signatures.csv.gz").values[list(MEASURED)]
    brca_cohort = _with_sites(expression.reindex(read_features(mri).values.index))
    brca_table = folder.write_table("tables/brca_cohort.csv", brca_cohort)
    esca_table = folder.write_table("tables/esca_cohort.csv", _with_sites(slides[[]]))

    repeated = {"repeats": 1 if quick else REPEATS}
    measured = {"measured": [f"{LYMPHOCYTES}={column}" for column in MEASURED]}
    paper = resolve_config(PAPER).model_copy(update={"pack": None})
    paper_on_ranks = resolve_config(paper, encoder={"input_scaling": "rank", "target_scaling": "rank"})
    by_site = resolve_config(validation={"design": "leave-one-site-out"})
    on_brca = {
        "brca": ("", resolve_config(validation=repeated | measured)),
        "brca-by-site": (", leaving one site out", by_site),
        "brca-combat": (", with ComBat", resolve_config(encoder={"combat": True}, validation=repeated)),
        "brca-paper": (", the paper's encoder", paper_on_ranks),
    }
    planned = [
        Experiment(name, f"Breast MRI features to histology features{variant}", mri, histology, brca_table, config)
        for name, (variant, config) in on_brca.items()
    ]
    default, to_vectors = resolve_config(validation=repeated), "Esophageal expression signatures to slide vectors"
    planned += [
        Experiment("esca-vectors", to_vectors, signatures, vectors, esca_table, default),
        Experiment("esca-paper", f"{to_vectors}, the paper's encoder", signatures, vectors, esca_table, paper),
        Experiment(
            "esca-signatures", "Esophageal slide vectors to signatures", vectors, signatures, esca_table, default
        ),
    ]
    return [one for one in planned if not quick or one.name in ("brca", "brca-paper", "esca-vectors")]


def _with_sites(table: pd.DataFrame) -> pd.DataFrame:
    """A TCGA barcode's second part names the hospital that gave the tissue."""
    return table.assign(site=table.index.str[5:7]).reset_index()


def main(
    data: Annotated[Path, typer.Option(help="Folder that holds paired-tcga-brca and tcga-esca.")],
    out: Annotated[Path, typer.Option(help="Folder for the results.")],
    quick: Annotated[bool, typer.Option("--quick", help="Three experiments, one repeat each.")] = False,
) -> None:
    rows, first = [], None
    with ResultsFolder(out, "pipelines/virtual_biopsy.py") as folder:
        for one in experiments(data, folder, quick):
            result = vbiopsy.crossval(
                one.inputs, one.targets, out=out / one.name, cohort=one.cohort, config=one.config, extrapolate=True
            )
            typer.echo(f"{one.title}: {result.headline}")
            summary, first = result.summary, first or result.study
            ratios = summary["l1_ratio"]
            rows.append(
                {"experiment": one.title, "folder": one.name, "patients": summary["n_patients"]}
                | {name: ratios.get(name, np.nan) for name in ("encoder", "ridge", "size", "site")}
                | {"p": summary["p_overall"], "adjusted p": summary["adjusted"]["p_overall"]}
                | {"found": summary["n_significant"], "adjusted found": summary["adjusted"]["n_significant"]}
                | {"of": summary["n_scores"]}
            )
        table = pd.DataFrame(rows)
        folder.write_table("experiments.csv", table)
        about = (
            "Held-out L1 over a constant's, for the encoder and three baselines. Adjusted figures account for site, "
            "and for tumor size where it is known. Each folder has its own report; the first experiment's follows. "
            "The esophageal experiments involve no MRI, although their reports call the inputs so."
        )
        overview = Section("Experiments", [Text(about), Table(table, "All experiments.")])
        found = result_sections(first.account, PLAIN.with_failed(first.failed_scores))
        sections = [overview, *found, Section("Methods", [Text(prose(first.account.methods))])]
        folder.write_text("report.html", render_page("Virtual biopsy on public tables", sections))
    typer.echo(f"Open {out / 'report.html'}")


if __name__ == "__main__":
    typer.run(main)
