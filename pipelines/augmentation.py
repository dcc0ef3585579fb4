"""The DCIS paper's augmentation with generated patches, on public breast tiles that the starter's generator never saw.

    python pipelines/augmentation.py --data DIR --out DIR [--quick]

No shared set has both cores and recurrences. Malignant cores and atypical mitoses stand in for the aggressive class.
"""

from pathlib import Path
from typing import Annotated

import pandas as pd
import typer

import vbiopsy
from vbiopsy.core.tables import read_table
from vbiopsy.report.accuracy import readable
from vbiopsy.report.page import Section, Text, render_page
from vbiopsy.report.words import with_interval
from vbiopsy.runs.folder import ResultsFolder
from vbiopsy.stats.classification import auroc, auroc_difference

HELD_OUT = Path(__file__).parent / "starter" / "held_out.csv"
UCSB, REFERENCE = "tiles-breast-ucsb", "benign/ytma10_010704_benign1_ccd.jpg"
MITOSES_PER_CASE, ATYPICAL_SHARE = 4, 0.25


def cores(data: Path, folder: ResultsFolder, quick: bool) -> list[Section]:
    """The starter learned from eight of the ten groups, so those are only trained on."""
    table = read_table(data / UCSB / "labels.csv")
    table = table.groupby(["group", "label"]).head(1) if quick else table
    seen = table.loc[~table["group"].isin(read_table(HELD_OUT)["value"]), ["group"]].drop_duplicates()
    cut = vbiopsy.prepare_cores(
        data / UCSB,
        labels=folder.write_table("ucsb_labels.csv", table),
        reference=data / UCSB / REFERENCE,
        tile_px=384 if quick else 224,
        overlap=0,
        out=folder.path / "ucsb-cores",
    )
    size = {"tile_px": 48, "patches": 6, "epochs": 0.5} if quick else {"tile_px": 96, "patches": 80, "epochs": 2}
    saw = folder.write_table("ucsb_seen.csv", seen)
    result = vbiopsy.train_augmented(
        cut.patches, positive="malignant", generator_saw=saw, folds=1, pack="starter", out=folder.path / "ucsb", **size
    )
    typer.echo(f"UCSB. {result.headline}\n{readable(result.performance).to_string(index=False)}")
    return [Section(f"UCSB: {one.title.lower()}", one.blocks) for one in (cut.sections[0], *result.sections)]


def mitoses(data: Path, folder: ResultsFolder) -> list[Section]:
    """A case's outcome is whether a quarter of all its mitoses are atypical, by the labels of AMi-Br's experts."""
    amibr = data / "tiles-breast-amibr"
    table = read_table(amibr / "labels.csv")
    labels = folder.write_table(
        "amibr_labels.csv", table.sample(frac=1, random_state=0).groupby("case").head(MITOSES_PER_CASE)
    )
    result = vbiopsy.train_augmented(
        amibr,
        labels=labels,
        positive="atypical",
        generator_saw="nobody",
        folds=2,
        epochs=2,
        tile_px=96,
        pack="starter",
        out=folder.path / "amibr",
    )
    cases = table.assign(atypical=table["label"] == "atypical").groupby("case")
    clinical = cases.agg(source=("dataset", "first"), mitoses=("label", "size"), atypical=("atypical", "mean"))
    clinical["atypical"] = clinical["atypical"] >= ATYPICAL_SHARE
    folds = pd.read_csv(result.folder / "folds.csv", index_col=0)["fold"][result.risks.index]
    (augmented, real_only), outcome = result.risks.to_numpy().T, clinical["atypical"][result.risks.index]
    found, gain = auroc(augmented, outcome, folds=folds), auroc_difference(augmented, real_only, outcome, folds=folds)
    by_case = (
        f"The share of patches called atypical finds the {outcome.sum()} of {len(outcome)} cases with a quarter of "
        f"their mitoses atypical with an AUROC of {with_interval(found)}; generated patches add "
        f"{with_interval(gain, signed=True)}."
    )
    network = vbiopsy.bayesian_network(
        result.folder / "risks.csv",
        clinical=folder.write_table("amibr_cases.csv", clinical.reset_index()),
        event="atypical",
        use_scores="augmented",
        factors=["source", "mitoses"],
        roots=["source"],
        out=folder.path / "amibr-network",
    )
    typer.echo(f"AMi-Br. {result.headline}\n{readable(result.performance).to_string(index=False)}\n{by_case}")
    typer.echo(network.headline)
    sections = (*result.sections, Section("Risk by case", [Text(by_case)]), *network.sections[:-1])
    return [Section(f"AMi-Br: {one.title.lower()}", one.blocks) for one in sections]


def main(
    data: Annotated[Path, typer.Option(help="Folder that holds tiles-breast-ucsb and tiles-breast-amibr.")],
    out: Annotated[Path, typer.Option(help="Folder for the results.")],
    quick: Annotated[bool, typer.Option("--quick", help="A few cores and patches, and no AMi-Br.")] = False,
) -> None:
    with ResultsFolder(out, "pipelines/augmentation.py") as folder:
        sections = [*([] if quick else mitoses(data, folder)), *cores(data, folder, quick)]
        notices = ["The generator is the starter's, a small one for demonstration."]
        notices += ["A quick run: its figures mean nothing."] * quick
        folder.write_text("report.html", render_page("Augmentation on public tiles", sections, notices))
    typer.echo(f"Open {out / 'report.html'}")


if __name__ == "__main__":
    typer.run(main)
