"""The colorectal and mismatch-repair papers' ensembles and tumor detector, on public tiles.

    python pipelines/ensemble.py --data DIR --out DIR [--quick]

No shared set has mutations or molecular subtypes. Tissue components stand in for the first, and tissue classes for the
second. The detector's slides are simulated: mosaics of real tiles, in which the tumor's place is known.
"""

from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pandas as pd
import typer
from detection.mosaics import mosaic_bag

import vbiopsy
from vbiopsy.core.tables import read_table
from vbiopsy.histology.bags import write_bag
from vbiopsy.histology.region import read_region
from vbiopsy.histology.tiles import read_tile
from vbiopsy.report.accuracy import readable
from vbiopsy.report.page import Section, Text, render_page
from vbiopsy.runs.folder import ResultsFolder
from vbiopsy.stats.classification import accuracy_of_calls, auroc

KATHER_TILE_UM = 150 * 0.495
# Kather's "complex" is stroma that holds single tumor cells or immune cells.
COMPONENTS = {"epithelium": ("tumor", "mucosa"), "stroma": ("stroma", "complex"), "immune": ("lympho", "complex")}
VOTE = {"members": 7, "subsets": "balanced", "combine": "vote"}
MOSAICS = 24


def ensembles(data: Path, folder: ResultsFolder, quick: bool) -> dict[str, tuple[str, dict[str, Any]]]:
    table = read_table(data / "tiles-crc-kather2016/labels.csv")
    table = table.assign(**{name: table["label"].isin(classes).astype(int) for name, classes in COMPONENTS.items()})
    size = {"tile_px": 48, "folds": 2, "members": 2} if quick else {"tile_px": 112, "folds": 3, "members": 3}
    labels = folder.write_table("kather_labels.csv", table)
    kather = {"tiles": data / "tiles-crc-kather2016", "labels": labels, "tile_um": KATHER_TILE_UM} | size
    amibr = {"tiles": data / "tiles-breast-amibr", "positive": "atypical"}
    tuned = {"target": list(COMPONENTS), "layers": "last", "epochs": 0.5 if quick else 3}
    planned = {
        "tumor": ("Kather, tumor: balanced subsets, voting", kather | {"positive": "tumor"} | VOTE | size),
        "components": ("Kather, three components: multi-label, last stage tuned", kather | tuned),
        "classes": (
            "Kather, eight classes, from the components' weights",
            kather | {"start": folder.path / "components"},
        ),
    }
    return (
        planned
        if quick
        else planned
        | {
            "classes-imagenet": ("Kather, eight classes, from ImageNet's weights", kather),
            "amibr-vote": ("AMi-Br, atypical mitoses: balanced subsets, voting", amibr | VOTE),
            "amibr-average": ("AMi-Br, atypical mitoses: folds, averaging", amibr),
        }
    )


def detector_section(kather: Path, folder: ResultsFolder, quick: bool) -> Section:
    """Trained on mosaics of the odd-numbered slides' tiles, and tested on mosaics of the others'."""
    table = read_table(kather / "labels.csv").query("label not in ('complex', 'empty')").iloc[:: 4 if quick else 1]
    pack, random = vbiopsy.load_pack("starter"), np.random.default_rng(0)
    features = pack.embed([read_tile(kather / file, pack.space.tile_px) for file in table["file"]])
    is_tumor, odd = (table["label"] == "tumor").to_numpy(), (table["slide"].str[-1].astype(int) % 2 == 1).to_numpy()
    tests = {}
    for part, rows, count in (("train", odd, 8 if quick else MOSAICS), ("test", ~odd, 2 if quick else MOSAICS // 2)):
        for number in range(count):
            name, label = f"{part}-{number + 1}", ("tumor", "normal")[number % 2]
            bag, tumor = mosaic_bag(name, features[rows], is_tumor[rows], label == "tumor", pack.space, random)
            write_bag(folder.claim(f"mosaics/{part}/{label}/{name}.h5"), bag)
            tests[name] = bag.centers_px, tumor
    config = vbiopsy.Config(pack="starter", scorers={"folds": 2, "max_steps": 10} if quick else {"max_steps": 100})
    trained = vbiopsy.train_detector(folder.path / "mosaics/train", out=folder.path / "detector", config=config)
    found = vbiopsy.detect(
        folder.path / "mosaics/test", detector=trained.folder, out=folder.path / "detected", config=config
    )

    outlined, truth = [], []
    for name, roi in zip(found.slides["slide"], found.slides["roi"], strict=True):
        centers, tumor = tests[name]
        outlined.append(read_region(found.folder / roi).holds(centers) if roi else np.zeros(len(tumor), bool))
        truth.append(tumor)
    calls = accuracy_of_calls(np.concatenate(outlined), np.concatenate(truth))
    by_slide = auroc(found.slides["tumor"], [tumor.any() for tumor in truth])
    ppv = "no PPV" if np.isnan(calls.ppv.value) else f"a PPV of {calls.ppv.value:.2f}"
    about = (
        f"Simulated slides, made of {is_tumor[~odd].sum()} real tumor tiles and {(~is_tumor[~odd]).sum()} others from "
        f"five unseen slides. Slide AUROC {by_slide.value:.2f}, and {(found.slides['roi'] != '').sum()} of "
        f"{len(truth)} are outlined. The outlines, read back as `roi`, have a sensitivity "
        f"of {calls.sensitivity.value:.2f}, a specificity of {calls.specificity.value:.2f} and {ppv} by tile."
    )
    typer.echo(about)
    return Section("Tumor detector", [Text(about), *found.sections[0].blocks[:5]])


def main(
    data: Annotated[Path, typer.Option(help="Folder that holds the tiles-* folders and wsi-small.")],
    out: Annotated[Path, typer.Option(help="Folder for the results.")],
    quick: Annotated[bool, typer.Option("--quick", help="Small tiles, few members, no AMi-Br.")] = False,
) -> None:
    tables, sections = [], []
    with ResultsFolder(out, "pipelines/ensemble.py") as folder:
        for name, (title, options) in ensembles(data, folder, quick).items():
            result = vbiopsy.train_ensemble(out=out / name, **options)
            tables.append(result.performance.assign(experiment=name))
            sections.append(Section(title, result.sections[0].blocks))
            typer.echo(f"{title}. {result.headline}\n{readable(result.performance).iloc[:, 1:].to_string(index=False)}")
        folder.write_table("experiments.csv", pd.concat(tables))
        slide = data / "wsi-small/CMU-1-Small-Region.svs"
        mapped = vbiopsy.classify(slide, classifier=out / "components", out=out / "mapped")
        caveat = Text(
            "The colorectal components' ensemble on a section of skin, which shows the maps and proves nothing."
        )
        sections.append(Section("Heat maps", [caveat, *mapped.sections[1].blocks]))
        sections.append(detector_section(data / "tiles-crc-kather2016", folder, quick))
        notices = ["A quick run: its figures mean nothing."] * quick
        folder.write_text("report.html", render_page("Ensembles on public tiles", sections, notices))
    typer.echo(f"Open {out / 'report.html'}")


if __name__ == "__main__":
    typer.run(main)
