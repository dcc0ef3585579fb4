"""The MMRMapping paper's experiment on public breast tiles: a mapper, checked by a classifier that it never saw.

    python pipelines/counterfactuals.py --data DIR --out DIR [--quick]

Everything learns from the starter's training groups, and is measured on the groups that the starter never saw.
"""

from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import numpy as np
import pandas as pd
import typer
from starter.sets import BREAST, held_out_tiles, split

import vbiopsy
from vbiopsy.apps.explain.counterfactuals.groups import Achieved, outcome, patch_group
from vbiopsy.apps.explain.counterfactuals.mapper import Mapper, load_mapper
from vbiopsy.apps.explain.counterfactuals.settings import Editing
from vbiopsy.apps.explain.methods.predictors import Predictor
from vbiopsy.apps.explain.models import classifier_predictor
from vbiopsy.apps.explain.report.counterfactuals import GROUP_CAPTION, achieved_headline, achieved_table
from vbiopsy.classifiers.fit import Trainer
from vbiopsy.classifiers.model import TileClassifier
from vbiopsy.classifiers.settings import ClassifierSettings
from vbiopsy.core.files import atomic_folder
from vbiopsy.core.tables import numbers, read_table
from vbiopsy.gan.crops import TileSource, draw_tiles
from vbiopsy.histology.tiles import read_tile, write_tile
from vbiopsy.packs.pack import Pack
from vbiopsy.report.packs import pack_notices
from vbiopsy.report.page import Picture, Plot, Section, Table, Text, render_page
from vbiopsy.runs.folder import ResultsFolder
from vbiopsy.scoring.labels import Labels
from vbiopsy.stats.classification import auroc
from vbiopsy.stats.contingency import contingency_test

CLASSIFIER, JUDGE = "timm:resnet18.a1_in1k", "timm:vit_small_patch14_dinov2.lvd142m"
JUDGE_PX = 112
POSITIVE = "malignant"
CROPS_PER_FIELD, CROP_SIDES_PX, STAIN_VARIATION = 8, (115, 220), 0.5
SEED = 0


@dataclass(frozen=True)
class Effort:
    fields: int
    """Most of each class."""
    steps: int
    held_out: int
    shown: int


FULL, QUICK = Effort(fields=100, steps=100, held_out=96, shown=4), Effort(fields=6, steps=2, held_out=4, shown=2)


def classifier_and_crops(
    backbone: str, tile_px: int, fields: pd.DataFrame, seed: int
) -> tuple[TileClassifier, np.ndarray]:
    rng, rows = np.random.default_rng(seed), fields.loc[fields.index.repeat(CROPS_PER_FIELD)]
    sources = (TileSource(image.view, CROP_SIDES_PX) for image in fields["image"])
    crops = [draw_tiles([source], CROPS_PER_FIELD, tile_px, rng, STAIN_VARIATION) for source in sources]
    tiles, settings = np.concatenate(crops), ClassifierSettings(augment=False)
    labels = Labels.of(rows[["label"]].astype("category"))
    return Trainer(backbone, tiles, labels, settings, groups=rows[BREAST.group]).fit(seed=seed), tiles


def as_files(tiles: np.ndarray, folder: Path) -> Path:
    for number, tile in enumerate(tiles, start=1):
        write_tile(folder / f"tile-{number}.png", tile, synthetic=False)
    return folder


def measure(mapper: Mapper, models: list[Predictor], held_out: pd.DataFrame, folder: ResultsFolder) -> Section:
    """`models` are the one that the mapper learned from, and the independent one."""
    real, achieved = np.stack(held_out["image"]), {}
    features = models[0].pack.embed(real)
    for kind, blend in ("whole tile", False), ("CAM-blended", True):
        groups = (patch_group(mapper, models[0], vector, Editing(steps=2, blend=blend)) for vector in features)
        outcomes = pd.DataFrame([outcome(group, *models) for group in groups]).infer_objects()
        folder.write_table(f"{kind.replace(' ', '-')}.csv", outcomes)
        achieved[kind] = Achieved.of(outcomes, SEED)
        typer.echo(f"{kind}: {achieved_headline(POSITIVE, achieved[kind])}")
    own, independent = (auroc(model.outputs(real), held_out["label"] == POSITIVE).value for model in models)
    about = (
        f"The mapper learned from a ResNet-18 classifier of {POSITIVE} breast tissue. The independent model is a "
        f"DINOv2 ViT-S classifier, fitted to other crops of the same fields. On the {len(real)} held-out real tiles, "
        f"from {held_out[BREAST.group].nunique()} groups, their AUROCs are {own:.2f} and {independent:.2f}."
    )
    typer.echo(about)
    return Section("Held-out tiles", [Text(about), achieved_table(achieved)])


def experiment(data: Path, effort: Effort, pack: Pack, folder: ResultsFolder) -> list[Section]:
    fields = split(data, BREAST, held_out=False).sample(frac=1, random_state=SEED).groupby("label").head(effort.fields)
    held_out = held_out_tiles(split(data, BREAST, held_out=True), effort.held_out)
    classifier, crops = classifier_and_crops(CLASSIFIER, pack.space.tile_px, fields, SEED)
    judge, _ = classifier_and_crops(JUDGE, JUDGE_PX, fields, SEED + 1)
    trained, groups = folder.path / "training", folder.path / "groups"
    with TemporaryDirectory() as scratch:
        common = {"classifier": classifier, "pack": pack.folder, "seed": SEED}
        vbiopsy.train_mapper(as_files(crops, Path(scratch, "crops")), out=trained, steps=effort.steps, **common)
        shown = as_files(held_out["image"].to_numpy()[: effort.shown], Path(scratch, "shown"))
        vbiopsy.explain_counterfactual(shown, mapper=trained, judge=judge, out=groups, **common)
    with atomic_folder(folder.claim("reader-sheet")) as sheet:
        vbiopsy.explain_reader_sheet(groups / "pairs", out=sheet, compare=True, features=["large nuclei", "stroma"])
    models = [classifier_predictor(pack, model) for model in (classifier, judge)]
    strips = (Picture.of(read_tile(file), "", 1600) for file in sorted(groups.glob("strips/*.png")))
    pictures = Section("Patch groups", [Plot(strip.uri, 800, GROUP_CAPTION, least_px=800) for strip in strips])
    return [measure(load_mapper(trained, pack), models, held_out, folder), pictures]


def table_2() -> Section:
    table = read_table(Path(__file__).with_name("mmr_table_2.csv"))
    counts = np.column_stack([numbers(table[name]) for name in table.columns[2:6]]).reshape(-1, 2, 2)
    for test in "fisher", "chi-square":
        table[test] = [f"{contingency_test(each, test).p:.3f}".replace("0.000", "<0.001") for each in counts]
    fisher, chi_square = (sum(table[test] == table["published_p"]) for test in ("fisher", "chi-square"))
    caption = f"Of the paper's {len(table)} p-values, Fisher's test gives {fisher} and chi-square {chi_square}."
    typer.echo(caption)
    return Section("The paper's Table 2, from its counts", [Table(table, caption)])


def main(
    data: Annotated[Path, typer.Option(help="Folder that holds tiles-breast-ucsb.")],
    out: Annotated[Path, typer.Option(help="Folder for the results.")],
    quick: Annotated[bool, typer.Option("--quick", help="A few tiles and steps, to see that it runs.")] = False,
) -> None:
    pack, effort = vbiopsy.load_pack("starter"), QUICK if quick else FULL
    with ResultsFolder(out, "pipelines/counterfactuals.py") as folder:
        sections = experiment(data, effort, pack, folder)
        notices = pack_notices(pack.manifest) + ["A quick run on a few tiles: its figures mean nothing."] * quick
        folder.write_text("report.html", render_page("Counterfactuals", [*sections, table_2()], notices))
    typer.echo(f"Open {out / 'report.html'}")


if __name__ == "__main__":
    typer.run(main)
