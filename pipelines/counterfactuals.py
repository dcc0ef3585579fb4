"""The MMRMapping paper's experiments on public tiles: mappers, checked by classifiers that they never saw.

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
from starter_pack import BREAST, COLON, TileSet, held_out_tiles, sources, split

import vbiopsy
from vbiopsy.classifiers.fit import fit_classifier
from vbiopsy.classifiers.model import TileClassifier
from vbiopsy.classifiers.settings import ClassifierSettings
from vbiopsy.core.files import atomic_folder
from vbiopsy.core.tables import numbers, read_table
from vbiopsy.explain.counterfactuals.groups import Achieved, outcome, patch_group
from vbiopsy.explain.counterfactuals.mapper import load_mapper
from vbiopsy.explain.counterfactuals.settings import Editing
from vbiopsy.gan.crops import draw_tiles
from vbiopsy.histology.tiles import read_tile, write_tile
from vbiopsy.packs.pack import Pack
from vbiopsy.report.counterfactuals import GROUP_CAPTION, achieved_headline, achieved_table
from vbiopsy.report.packs import pack_notices
from vbiopsy.report.page import Picture, Plot, Section, Table, Text, render_page
from vbiopsy.stats.classification import auroc
from vbiopsy.stats.contingency import contingency_test
from vbiopsy.workflows.explain.models import classifier_predictor
from vbiopsy.workflows.folder import ResultsFolder

CLASSIFIER, JUDGE = "timm:resnet18.a1_in1k", "timm:vit_small_patch14_dinov2.lvd142m"
JUDGE_PX = 112
TASKS = (BREAST, "malignant", 8), (COLON, "tumor", 2)
"""Each set of tiles, the class that is edited in or out, and the crops taken from each image."""
SEED = 0


@dataclass(frozen=True)
class Effort:
    images: int
    """Most of each class."""
    steps: int
    held_out: int
    shown: int


FULL, QUICK = Effort(images=200, steps=100, held_out=96, shown=4), Effort(images=6, steps=2, held_out=4, shown=2)


def classifier_and_crops(
    backbone: str, tile_px: int, table: pd.DataFrame, tile_set: TileSet, crops: int, seed: int
) -> tuple[TileClassifier, np.ndarray]:
    rng, rows = np.random.default_rng(seed), table.loc[table.index.repeat(crops)]
    tiles = np.concatenate([draw_tiles([image], crops, tile_px, rng, 0.5) for image in sources(tile_set, table)])
    settings = ClassifierSettings(augment=False)
    return fit_classifier(backbone, tiles, rows["class"], settings, seed, groups=rows[tile_set.group]), tiles


def as_files(tiles: np.ndarray, folder: Path) -> Path:
    for number, tile in enumerate(tiles, start=1):
        write_tile(folder / f"tile-{number}.png", tile, synthetic=False)
    return folder


def experiment(
    data: Path, tile_set: TileSet, name: str, crops: int, effort: Effort, pack: Pack, folder: ResultsFolder
) -> Section:
    training, held_out = (split(data, tile_set, held_out=side) for side in (False, True))
    training["class"] = training["label"].where(training["label"] == name, "other")
    training = training.sample(frac=1, random_state=SEED).groupby("class").head(effort.images)
    held_out = held_out_tiles(held_out, effort.held_out)
    classifier, learned = classifier_and_crops(CLASSIFIER, pack.space.tile_px, training, tile_set, crops, SEED)
    judge, _ = classifier_and_crops(JUDGE, JUDGE_PX, training, tile_set, crops, SEED + 1)
    real, out = np.stack(held_out["image"]), folder.path / name
    with TemporaryDirectory() as scratch:
        common = {"classifier": classifier, "pack": pack.folder, "seed": SEED}
        tiles = as_files(learned, Path(scratch, "training"))
        vbiopsy.train_mapper(tiles, out=out / "training", positive=name, steps=effort.steps, **common)
        tiles = as_files(real[: effort.shown], Path(scratch, "held-out"))
        shown = vbiopsy.explain_counterfactual(
            tiles, mapper=out / "training", judge=judge, out=out / "groups", **common
        )
    with atomic_folder(folder.claim(f"{name}/reader-sheet")) as sheet:
        vbiopsy.reader_sheet(shown.folder / "pairs", out=sheet, compare=True, features=["crowded nuclei", "stroma"])

    mapper, features = load_mapper(out / "training", pack), pack.embed(real)
    models, achieved = [classifier_predictor(pack, model, name) for model in (classifier, judge)], {}
    for kind, blend in ("whole tile", False), ("CAM-blended", True):
        groups = (patch_group(mapper, models[0], vector, Editing(steps=2, blend=blend)) for vector in features)
        outcomes = pd.DataFrame([outcome(group, *models) for group in groups]).infer_objects()
        folder.write_table(f"{name}/{kind.replace(' ', '-')}.csv", outcomes)
        achieved[kind] = Achieved.of(outcomes, SEED)
        typer.echo(f"{tile_set.title}, {kind}: {achieved_headline(name, achieved[kind])}")
    skills = [auroc(model.outputs(real), held_out["label"] == name).value for model in models]
    about = (
        f"The mapper took {effort.steps} steps against a ResNet-18 classifier of {name}. The independent model is a "
        f"DINOv2 ViT-S classifier, fitted to other crops of the same training images. On the {len(real)} held-out real "
        f"tiles, from {held_out[tile_set.group].nunique()} groups, their AUROCs are "
        f"{skills[0]:.2f} and {skills[1]:.2f}."
    )
    typer.echo(about)
    strips = (read_tile(file) for file in sorted((shown.folder / "strips").glob("*.png")))
    plots = [Plot(Picture.of(strip, "", 1600).uri, 800, GROUP_CAPTION) for strip in strips]
    return Section(f"{tile_set.title}: {name}", [Text(about), achieved_table(achieved), *plots])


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
    data: Annotated[Path, typer.Option(help="Folder that holds tiles-breast-ucsb and tiles-crc-kather2016.")],
    out: Annotated[Path, typer.Option(help="Folder for the results.")],
    quick: Annotated[bool, typer.Option("--quick", help="A few tiles and steps, to see that it runs.")] = False,
) -> None:
    pack, effort = vbiopsy.load_pack("starter"), QUICK if quick else FULL
    with ResultsFolder(out, "pipelines/counterfactuals.py") as folder:
        sections = [experiment(data, *task, effort, pack, folder) for task in TASKS[: 1 if quick else None]]
        notices = pack_notices(pack.manifest) + ["A quick run on a few tiles: its figures mean nothing."] * quick
        folder.write_text("report.html", render_page("Counterfactuals", [*sections, table_2()], notices))
    typer.echo(f"Open {out / 'report.html'}")


if __name__ == "__main__":
    typer.run(main)
