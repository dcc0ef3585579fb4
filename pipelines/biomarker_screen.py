"""A biomarker screen on real slide vectors of esophageal cancer, with shuffled labels as its control.

    python pipelines/biomarker_screen.py --data DIR --out DIR [--quick]

The markers are subtype, grade, sex, and every 20th expression signature. They are screened in the whole set, where
subtype drives much of the rest, and then within each subtype. Only each slide's mean vector is public, not its tiles.
"""

from pathlib import Path
from typing import Annotated

import pandas as pd
import typer

import vbiopsy
from vbiopsy.core.tables import read_features, read_table
from vbiopsy.report.page import Section, Text, render_page
from vbiopsy.runs.folder import ResultsFolder

SUBTYPES = {"Esophagus Adenocarcinoma, NOS": "adenocarcinoma", "Esophagus Squamous Cell Carcinoma": "squamous"}
GRADES = {"G1": "low", "G2": "low", "G3": "high"}


def markers(data: Path, step: int) -> pd.DataFrame:
    clinical = read_table(data / "clinical.csv").drop_duplicates("patient").set_index("patient")
    signatures = read_features(data / "signature_scores.csv.gz").values.iloc[:, ::step]
    columns = {
        "subtype": clinical["histological_type"].map(SUBTYPES),
        "grade": clinical["histological_grade"].map(GRADES),
        "sex": clinical["gender"].str.lower(),
    }
    return pd.DataFrame(columns).join(signatures).reset_index()


def main(
    data: Annotated[Path, typer.Option(help="Folder that holds tcga-esca.")],
    out: Annotated[Path, typer.Option(help="Folder for the results.")],
    quick: Annotated[bool, typer.Option("--quick", help="Six markers and two shuffles.")] = False,
) -> None:
    esca = data / "tcga-esca"
    with ResultsFolder(out, "pipelines/biomarker_screen.py") as folder:
        table = markers(esca, 200 if quick else 20)
        labels = folder.write_table("markers.csv", table)
        with_sites = folder.write_table(
            "subtype.csv", table[["patient", "subtype"]].assign(site=table["patient"].str[5:7])
        )
        screens = {
            "all": ("All patients", {"labels": labels, "shuffles": 2 if quick else 100}),
            "by-subtype": ("Each subtype as a cohort", {"labels": labels, "cohort": "subtype"}),
            "within-site": ("Subtype, tested within hospitals", {"labels": with_sites, "within": "site"}),
        }
        sections = []
        for name, (title, options) in screens.items():
            result = vbiopsy.screen(esca / "ctranspath_slide_means.csv.gz", out=out / name, **options)
            findings, methods = result.sections
            sections.append(Section(title, [*findings.blocks, *methods.blocks]))
            typer.echo(f"{title}: {result.headline}")
            for row in result.table.query("marker == 'subtype'").itertuples():
                typer.echo(f"  subtype: AUROC {row.auroc:.3f}, PPV {row.ppv:.3f}, p {row.p:.2g}, q {row.q:.2g}")
            if len(result.shuffles):
                small, any_q = result.shuffles["share_small_p"].mean(), (result.shuffles["within_fdr"] > 0).sum()
                typer.echo(f"  shuffled: {small:.1%} of p-values are 0.05 or less; {any_q} screens have any q ≤ 0.02")
        about = Section("Data", [Text(f"TCGA-ESCA, as CTransPath vectors. {__doc__.split('[--quick]')[1]}")])
        notices = ["A quick run: its figures mean nothing."] * quick
        folder.write_text("report.html", render_page("Biomarker screen of TCGA-ESCA", [about, *sections], notices))
    typer.echo(f"Open {out / 'report.html'}")


if __name__ == "__main__":
    typer.run(main)
