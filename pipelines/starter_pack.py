"""Rebuild the starter pack: generator, scorers, held-out figures and model card.

    python pipelines/starter_pack.py --data DIR --out DIR [--quick]

Repeat the command to resume. To ship the result, copy starter/ and demo_vectors.safetensors to vbiopsy/assets, and
reconstructions.jpg to docs/images.
"""

import io
import shutil
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from string import Template
from typing import Annotated

import numpy as np
import pandas as pd
import torch
import typer
from PIL import Image
from safetensors.numpy import save
from sklearn.metrics import roc_auc_score

from vbiopsy.core.device import pick_device
from vbiopsy.core.files import atomic_file
from vbiopsy.core.tables import read_table
from vbiopsy.gan.crops import TileSource, draw_tiles
from vbiopsy.gan.fidelity import measure_fidelity
from vbiopsy.gan.quality.artifacts import find_artifacts
from vbiopsy.gan.settings import DEFAULT_EXTRACTOR, GeneratorTraining
from vbiopsy.gan.sheets import paired_sheet
from vbiopsy.histology.extractors import Extractor, load_extractor, timm_space
from vbiopsy.histology.tiles import read_tile, resize_tile
from vbiopsy.packs.manifest import CARD_FILE
from vbiopsy.packs.pack import Pack, load_pack
from vbiopsy.packs.saving import save_pack
from vbiopsy.report.generator import sheet_plot
from vbiopsy.report.page import Section, Table, format_cell, render_page
from vbiopsy.scoring.scorers import Scorers
from vbiopsy.scoring.settings import ScorerSettings
from vbiopsy.scoring.training import train_scorers
from vbiopsy.workflows.folder import ResultsFolder
from vbiopsy.workflows.training.generator_fit import fit_generator, progress_section

HERE = Path(__file__).parent
TILE_UM, TILE_PX, INPUT_PX = 64, 128, 112
TRAINING = GeneratorTraining(images=102_000, batch=16, pool=2048, stain_variation=0.5)
QUICK_TRAINING = GeneratorTraining(images=96, pool=48, stain_variation=0.5, checkpoint_images=48)
LOGIT_GAP = 5.0
DEMO_VECTORS, DEMO_SIDE_PX = 600, 160
UNSCALED = TILE_PX, TILE_PX
"""Resizing smooths away a scanner's grain, which the extractor sees."""
SEED = 0


@dataclass(frozen=True)
class TileSet:
    folder: str
    title: str
    group: str
    sides_px: tuple[tuple[int, int], ...]
    """Ranges, equally likely, of the sides of the crops that become tiles."""
    share: float
    """Of the generator's training tiles."""
    bag_tiles: int
    target: str
    """What its labels are called as a score."""


BREAST = TileSet("tiles-breast-ucsb", "UCSB breast", "group", (UNSCALED, (85, 150), (115, 220)), 0.7, 48, "malignant")
NODES = TileSet("tiles-breast-camelyon16", "CAMELYON16 lymph node", "slide", ((100, 256),), 0.13, 6, "node_tumor")
COLON = TileSet("tiles-crc-kather2016", "Kather colorectal", "slide", ((90, 150),), 0.17, 3, "tissue")
SETS = BREAST, NODES, COLON
OTHER_LABORATORIES = "tiles-breast-amibr"  # Its licence allows no shipped weight or picture, so it is only measured.


def split(data: Path, tile_set: TileSet, *, held_out: bool) -> pd.DataFrame:
    """The set's labels and images, from the held-out groups or from the rest."""
    listed = read_table(HERE / "starter_held_out.csv")
    groups = listed.loc[listed["tiles"] == tile_set.folder, "value"]
    table = read_table(data / tile_set.folder / "labels.csv")
    table = table[table[tile_set.group].isin(groups) == held_out].reset_index(drop=True)
    return table.assign(image=[read_tile(data / tile_set.folder / file) for file in table["file"]])


def sources(tile_set: TileSet, table: pd.DataFrame) -> list[TileSource]:
    weight = tile_set.share / (len(table) * len(tile_set.sides_px))
    return [TileSource(image.view, side_px, weight) for image in table["image"] for side_px in tile_set.sides_px]


def embed_bags(tile_set: TileSet, table: pd.DataFrame, extractor: Extractor, quick: bool) -> np.ndarray:
    """[images, tiles, features], from crops drawn as the generator's are."""
    rng, count = np.random.default_rng(SEED), 1 if quick else tile_set.bag_tiles
    images = (sources(tile_set, table.loc[[row]]) for row in table.index)
    tiles = [draw_tiles(image, count, TILE_PX, rng, TRAINING.stain_variation) for image in images]
    return extractor.embed(np.concatenate(tiles)).reshape(len(table), count, -1)


def fit_scorer(tile_set: TileSet, table: pd.DataFrame, bags: np.ndarray, quick: bool) -> Scorers:
    """Each tile is also a bag by itself, since a virtual biopsy is scored as one tile."""
    parts = [part for bag in bags for part in (*np.array_split(bag, max(1, len(bag) // 6)), *bag)]
    rows = table.loc[table.index.repeat(len(parts) // len(table))]
    # Two of the three lymph node slides have one class each, so no slide can be spared to choose the stopping point.
    groups = rows["file" if tile_set is NODES else tile_set.group]
    labels = pd.DataFrame({tile_set.target: rows["label"].to_numpy()})
    settings = ScorerSettings(hidden=32, weight_decay=0.1, max_steps=20 if quick else 300)
    return train_scorers(parts, labels, settings, groups=groups.to_numpy(), seed=SEED)


def soften(scorers: Scorers, features: np.ndarray) -> Scorers:
    """Scale a scorer's logits so that it is sure of almost none of these tiles. Their order stays as it was."""
    (stack,) = scorers.stacks
    gaps = np.ptp(stack.tile_outputs(torch.from_numpy(features))[0].numpy(), axis=0)
    factor = min(1.0, LOGIT_GAP / float(np.quantile(gaps, 0.99)))
    head = {key: value * factor for key, value in stack.weights.items() if key.startswith("head.")}
    return Scorers([replace(stack, weights=stack.weights | head)])


def demo_vectors(table: pd.DataFrame, extractor: Extractor, count: int) -> np.ndarray:
    """Features of plain crops of the breast training fields: of twice as many, those with the least bare glass."""
    plain = [TileSource(image.view, (DEMO_SIDE_PX, DEMO_SIDE_PX)) for image in table["image"]]
    tiles = draw_tiles(plain, 2 * count, TILE_PX, np.random.default_rng(SEED))
    glass = (tiles.min(3) > 220).mean((1, 2))
    return extractor.embed(tiles[np.sort(np.argsort(glass, kind="stable")[:count])]).astype(np.float16)


def held_out_tiles(table: pd.DataFrame, most: int) -> pd.DataFrame:
    """A row a tile, shuffled. A square image is one tile; a larger field is cut into a grid at its own scale."""
    cut = table.assign(image=[[*_tiles_of(image)] for image in table["image"]]).explode("image")
    return cut.sample(min(most, len(cut)), random_state=SEED)


def _tiles_of(image: np.ndarray) -> np.ndarray:
    if image.shape[0] == image.shape[1]:
        return resize_tile(image, TILE_PX)[None]
    windows = np.lib.stride_tricks.sliding_window_view(image, (TILE_PX, TILE_PX, 3))
    return windows[::TILE_PX, ::TILE_PX].reshape(-1, TILE_PX, TILE_PX, 3)


@dataclass(frozen=True)
class Redrawn:
    table: pd.DataFrame
    real: np.ndarray
    drawn: np.ndarray
    features: np.ndarray
    drawn_features: np.ndarray

    @classmethod
    def of(cls, table: pd.DataFrame, pack: Pack) -> "Redrawn":
        real = np.stack(table["image"].tolist())
        features = pack.embed(real)
        drawn = pack.reconstruct(features)
        return cls(table, real, drawn, features, pack.embed(drawn))


def fidelity_table(tests: dict[str, Redrawn], training: np.ndarray) -> pd.DataFrame:
    rows = [
        {"held-out set": title}
        | asdict(measure_fidelity(test.features, test.drawn_features, training, test.drawn))
        | {"artifacts": ", ".join(check.name for check in find_artifacts(test.drawn, test.real).found) or "none"}
        for title, test in tests.items()
    ]
    return pd.DataFrame(rows).round(3).rename(columns=lambda name: name.replace("_", " "))


def scorer_table(tests: dict[str, Redrawn], pack: Pack) -> pd.DataFrame:
    rows = []
    for tile_set in SETS:
        test = tests[tile_set.title]
        real, drawn = pack.score(test.features), pack.score(test.drawn_features)
        classes = sorted(set(test.table["label"]))
        scored = {tile_set.target: classes[-1]} if tile_set is not COLON else {f"tissue_{c}": c for c in classes}
        for name, label in scored.items():
            truth = (test.table["label"] == label).to_numpy()
            rows.append(
                {
                    "score": name,
                    "tiles": len(truth),
                    "in the class": truth.sum(),
                    "AUROC, real tiles": roc_auc_score(truth, real[name]),
                    "AUROC, reconstructions": roc_auc_score(truth, drawn[name]),
                    "r, real with reconstructed": np.corrcoef(real[name], drawn[name])[0, 1],
                }
            )
    return pd.DataFrame(rows)


def markdown(table: pd.DataFrame) -> str:
    cells = [[format_cell(cell) for cell in row] for row in table.itertuples(index=False)]
    return "\n".join(f"| {' | '.join(row)} |" for row in [table.columns, ["---"] * table.shape[1], *cells])


def sample_sheet(tests: dict[str, Redrawn]) -> np.ndarray:
    """The first tiles of each set's random order, so nothing is picked by eye."""
    shown = [(tests[tile_set.title], count) for tile_set, count in zip(SETS, (10, 3, 3), strict=True)]
    real, drawn = ([getattr(test, kind)[:count] for test, count in shown] for kind in ("real", "drawn"))
    return paired_sheet(np.concatenate(real), np.concatenate(drawn), columns=8)


def write_bytes(folder: ResultsFolder, name: str, content: bytes) -> None:
    with atomic_file(folder.claim(name)) as temporary:
        temporary.write_bytes(content)


def evaluate(pack: Pack, data: Path, training: np.ndarray, folder: ResultsFolder, quick: bool) -> Section:
    """Measure the pack on held-out tiles, and write its card and its picture."""
    tables = {tile_set.title: split(data, tile_set, held_out=True) for tile_set in SETS}
    if (data / OTHER_LABORATORIES).is_dir():
        cases = read_table(data / OTHER_LABORATORIES / "labels.csv").groupby("case").head(1).head(16 if quick else 128)
        images = [read_tile(data / OTHER_LABORATORIES / file) for file in cases["file"]]
        tables["AMi-Br breast (other laboratories)"] = cases.assign(image=images)
    tests = {title: Redrawn.of(held_out_tiles(table, 48 if quick else 384), pack) for title, table in tables.items()}
    fidelity, scores, sheet = fidelity_table(tests, training), scorer_table(tests, pack), sample_sheet(tests)
    card = Template((HERE / "starter_card.md").read_text(encoding="utf-8")).substitute(
        images=f"{(QUICK_TRAINING if quick else TRAINING).images:,}",
        weights=f"{sum(weight.numel() for weight in pack.generator.parameters()) / 1e6:.1f}",
        reference=f"{len(training):,}",
        fidelity=markdown(fidelity),
        scores=markdown(scores),
    )
    with atomic_file(pack.folder / CARD_FILE) as temporary:
        temporary.write_text(card, encoding="utf-8")
    Image.fromarray(sheet).save(picture := io.BytesIO(), "JPEG", quality=82, optimize=True)
    write_bytes(folder, "reconstructions.jpg", picture.getvalue())
    blocks = [
        sheet_plot(sheet, "Held-out real tiles, each above the synthetic tile drawn from its features."),
        Table(fidelity, "Feature L1 as a share of that between unrelated tiles; lower is better."),
        Table(scores, "Scorers on single held-out tiles."),
    ]
    return Section("Held-out tiles", blocks)


def main(
    data: Annotated[Path, typer.Option(help="The folder that holds the three tile sets.")],
    out: Annotated[Path, typer.Option(help="Folder for the results.")],
    quick: Annotated[bool, typer.Option("--quick", help="Only show that the pipeline runs.")] = False,
) -> None:
    tables = {tile_set: split(data, tile_set, held_out=False) for tile_set in SETS}
    extractor = load_extractor(timm_space(DEFAULT_EXTRACTOR, tile_um=TILE_UM, tile_px=TILE_PX, input_px=INPUT_PX))
    with ResultsFolder(out, "pipelines/starter_pack.py") as folder:
        generator = fit_generator(
            [source for tile_set, table in tables.items() for source in sources(tile_set, table)],
            extractor,
            QUICK_TRAINING if quick else TRAINING,
            folder,
            data_identity=[table["file"].tolist() for table in tables.values()],
            seed=SEED,
            device=pick_device(),
        )
        bags = {tile_set: embed_bags(tile_set, table, extractor, quick) for tile_set, table in tables.items()}
        training = np.concatenate([bag.reshape(-1, bag.shape[2]) for bag in bags.values()])
        scorers = [soften(fit_scorer(tile_set, tables[tile_set], bags[tile_set], quick), training) for tile_set in SETS]
        shutil.rmtree(pack := folder.claim("starter"), ignore_errors=True)
        save_pack(
            pack,
            name="starter",
            space=extractor.space,
            generator=generator,
            scorers=sum(scorers, Scorers()),
            description="A small pack for trying vbiopsy out: 128 px tiles, DINOv2 features and no TCGA signatures.",
            licence="Apache-2.0; its card credits the training tiles (CC BY and CC0)",
            demonstration=True,
        )
        vectors = demo_vectors(tables[BREAST], extractor, 16 if quick else DEMO_VECTORS)
        write_bytes(folder, "demo_vectors.safetensors", save({"features": vectors}))
        sections = [evaluate(load_pack(pack), data, training, folder, quick), progress_section(folder)]
        notices = ["A quick run: the generator is all but untrained, and these figures mean nothing."] if quick else []
        folder.write_text("report.html", render_page("The starter pack", sections, notices))
    typer.echo(f"Open {out / 'report.html'}")


if __name__ == "__main__":
    typer.run(main)
