"""Do transitions move an independent classifier, and does the audit tell a planted stain shift from tissue?

    python pipelines/interpretation.py --data DIR --out DIR [--quick]

Everything learns from the starter's training groups, and is measured on the groups that the starter never saw.
"""

from dataclasses import astuple, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated

import numpy as np
import pandas as pd
import typer
from sklearn.metrics import roc_auc_score
from starter.sets import BREAST, COLON, NODES, TILE_PX, TileSet, held_out_tiles, sources, split

from vbiopsy.apps.explain.methods.audit import STAIN_DRIVEN_FROM, audit_model, component_strip
from vbiopsy.apps.explain.methods.descent import unit_rows
from vbiopsy.apps.explain.methods.directions import fit_direction
from vbiopsy.apps.explain.methods.drawing import changed_tiles
from vbiopsy.apps.explain.methods.restaining import mix_densities
from vbiopsy.apps.explain.methods.stains import Normalization, classic_normalization
from vbiopsy.apps.explain.methods.strips import IN_SD, Sheet, Strip, both_ways, draw_strip
from vbiopsy.apps.explain.models import classifier_predictor
from vbiopsy.apps.explain.options import TransitionOptions
from vbiopsy.apps.explain.sheets import write_sheets
from vbiopsy.apps.normalizer.training import fit_normalizer
from vbiopsy.classifiers.fit import Trainer
from vbiopsy.classifiers.model import TileClassifier
from vbiopsy.classifiers.settings import DEFAULT_BACKBONE, ClassifierSettings
from vbiopsy.gan.crops import STAINS, draw_tiles
from vbiopsy.gan.normalizer.settings import NormalizerTraining
from vbiopsy.packs.pack import Pack, load_pack
from vbiopsy.report.packs import pack_notices
from vbiopsy.report.page import Section, Table, format_cell, render_page
from vbiopsy.runs.folder import ResultsFolder
from vbiopsy.scoring.labels import Labels

SEED, STEPS, REACH = 0, 7, TransitionOptions.model_fields["reach"].default
# The stains of a second, simulated laboratory. The audit itself tries no change of scanner or hue.
SHIFTS = (
    (BREAST, "a bluer scanner", STAINS * [1.2, 1, 0.8]),
    (BREAST, "eosin × 0.6", STAINS * [[1], [0.6], [1]]),
    (COLON, "hematoxylin × 1.4, eosin × 0.8", STAINS * [[1.4], [0.8], [1]]),
    (COLON, "a more orange eosin", STAINS * [[1, 1, 1], [1, 0.9, 3], [1, 1, 1]]),
    (NODES, "hematoxylin × 0.7", STAINS * [[0.7], [1], [1]]),
)
PAIRS = (
    (BREAST, "benign", "malignant"),
    (NODES, "normal", "tumor"),
    (COLON, "lympho", "tumor"),
    (COLON, "stroma", "mucosa"),
    (COLON, "complex", "lympho"),
)


@dataclass(frozen=True)
class Effort:
    training: int
    """Crops for each model and direction."""
    moved: int
    audited: int
    cases: int
    """Of each kind."""
    cyclegan_steps: int


FULL, QUICK = Effort(200, 96, 20, 5, 500), Effort(24, 3, 10, 1, 2)


@dataclass(frozen=True)
class Crops:
    tiles: np.ndarray
    labels: np.ndarray
    groups: np.ndarray
    pack: Pack

    @cached_property
    def features(self) -> np.ndarray:
        return self.pack.embed(self.tiles)

    def planted(self, stains: np.ndarray, rng: np.random.Generator) -> "Crops":
        """A random half is restained, whatever it shows."""
        shifted = rng.permutation(len(self.tiles)) % 2 == 1
        tiles = np.where(
            shifted[:, None, None, None], mix_densities(self.tiles, np.linalg.solve(STAINS, stains)), self.tiles
        )
        return replace(self, tiles=tiles, labels=np.where(shifted, "shifted", "original"))

    def classifier(self) -> TileClassifier:
        settings = ClassifierSettings(augment=False)
        labels = Labels.of(pd.DataFrame({"label": self.labels}, dtype="category"))
        return Trainer(DEFAULT_BACKBONE, self.tiles, labels, settings, groups=self.groups).fit(seed=SEED)


@dataclass
class Experiment:
    data: Path
    effort: Effort
    pack: Pack
    rng: np.random.Generator

    def crops(
        self, tile_set: TileSet, held_out: bool, classes: tuple[str, ...] = (), stain_variation: float = 0
    ) -> Crops:
        """As many of each class, from random places."""
        table, count = (
            split(self.data, tile_set, held_out=held_out),
            self.effort.audited if held_out else self.effort.training,
        )
        table = table[table["label"].isin(classes)] if classes else table
        table = table.groupby("label").sample(
            -(-count // table["label"].nunique()), replace=True, random_state=self.rng
        )
        images = (sources(tile_set, table.iloc[[row]]) for row in range(len(table)))
        tiles = [draw_tiles(image, 1, TILE_PX, self.rng, stain_variation)[0] for image in images]
        return Crops(np.array(tiles), table["label"].to_numpy(), table[tile_set.group].to_numpy(), self.pack)

    def transitions(self, tile_set: TileSet) -> tuple[dict[str, object], Sheet]:
        """Each held-out tile goes toward each class but its own, and as far in a random direction."""
        pack, training = self.pack, self.crops(tile_set, False)
        judge = self.crops(tile_set, False, stain_variation=0.5).classifier()
        table = held_out_tiles(split(self.data, tile_set, held_out=True), self.effort.moved)
        real, labels = np.stack(table["image"].tolist()), table["label"].to_numpy()
        starts, moves, strips = pack.embed(real), [], []
        unchanged = pack.reconstruct(starts)
        for name in judge.classes:
            direction, score = (
                fit_direction(name, training.features, training.labels == name),
                classifier_predictor(pack, judge, name),
            )
            if not len(rows := np.flatnonzero(labels != name)):
                continue
            random = unit_rows(self.rng.normal(size=starts[rows].shape)) * np.linalg.norm(direction.step)
            moved = (
                changed_tiles(pack, starts[rows], starts[rows] + REACH * step) for step in (direction.step, random)
            )
            before, after, control = map(score.outputs, (unchanged[rows], *moved))
            moves.append(np.column_stack([after > before, control > before, before > 0, after > 0]))
            start, positions = starts[rows[0]], both_ways(REACH, STEPS)
            strips.append(
                draw_strip(
                    f"toward {name}",
                    pack,
                    start,
                    direction.walk(start, positions),
                    positions,
                    [score],
                    IN_SD,
                    real[rows[0]],
                )
            )
        shares = dict(
            zip(
                ["intended way", "random direction", "called before", "called after"],
                np.vstack(moves).mean(axis=0),
                strict=True,
            )
        )
        row = {"set": tile_set.title, "tiles": len(real), "moves": sum(map(len, moves))} | shares
        return printed(row), Sheet(tile_set.title, strips, frozenset(judge.classes))

    def audit(
        self, name: str, training: Crops, held_out: Crops, stage: Normalization
    ) -> tuple[dict[str, object], Strip]:
        normalized = np.array([stage.of_tile(tile, self.pack.device) for tile in training.tiles])
        model = stage.before(classifier_predictor(self.pack, replace(training, tiles=normalized).classifier()))
        found = audit_model(model, held_out.features, held_out.tiles, seed=SEED)
        row = {
            "model": name,
            "normalization": stage.name,
            "AUROC": roc_auc_score(held_out.labels, model.outputs(held_out.tiles)),
        }
        row |= {"contribution": found.contributions[0], "stain share": found.tests[0].stain_share.value}
        row |= dict(zip(["stain swing", "low", "high"], astuple(found.swing.size), strict=True))
        strip = component_strip(
            f"{name}; normalization: {stage.name}",
            replace(model, name="prediction"),
            held_out.features[0],
            found.directions[0],
            STEPS,
        )
        return printed(row | {"stain-driven": found.stain_driven}), replace(strip, real=held_out.tiles[0])

    def normalizations(self, planted: Crops) -> list[Normalization]:
        settings = NormalizerTraining(steps=self.effort.cyclegan_steps)
        source, target = (list(planted.tiles[planted.labels == side]) for side in ("shifted", "original"))
        cyclegan = fit_normalizer(source, target, settings, seed=SEED, device=self.pack.device).normalizer
        return [
            classic_normalization("reinhard"),
            classic_normalization("macenko"),
            Normalization("CycleGAN", cyclegan),
        ]


def printed(row: dict[str, object]) -> dict[str, object]:
    typer.echo(", ".join(f"{name} {format_cell(value)}" for name, value in row.items()))
    return row


def main(
    data: Annotated[Path, typer.Option(help="The folder that holds the three tile sets.")],
    out: Annotated[Path, typer.Option(help="Folder for the results.")],
    quick: Annotated[bool, typer.Option("--quick", help="Only show that the pipeline runs.")] = False,
) -> None:
    effort, none = QUICK if quick else FULL, Normalization.none()
    lab = Experiment(data, effort, load_pack("starter"), np.random.default_rng(SEED))
    with ResultsFolder(out, "pipelines/interpretation.py") as folder:
        moved, sheets = zip(*map(lab.transitions, (BREAST, NODES, COLON)[: effort.cases]), strict=True)
        planted = {
            f"{tile_set.title}: {name}": [lab.crops(tile_set, side).planted(stains, lab.rng) for side in (False, True)]
            for tile_set, name, stains in SHIFTS[: effort.cases]
        }
        tissue = {
            f"{tile_set.title}: {one} or {other}": [lab.crops(tile_set, side, (one, other)) for side in (False, True)]
            for tile_set, one, other in PAIRS[: effort.cases]
        }
        first, (training, held_out) = next(iter(planted.items()))
        audits = {
            "planted stain shift": [lab.audit(name, *crops, none) for name, crops in planted.items()],
            "tissue classes": [lab.audit(name, *crops, none) for name, crops in tissue.items()],
            "normalized shift": [lab.audit(first, training, held_out, one) for one in lab.normalizations(training)],
        }
        transitions = pd.DataFrame(moved)
        audited = pd.DataFrame([{"trained on": kind} | row for kind, done in audits.items() for row, _ in done])
        drawn = [Sheet(kind, [strip for _, strip in done], frozenset(["prediction"])) for kind, done in audits.items()]
        pictures = write_sheets(folder, [*sheets, *drawn]).blocks
        captions = (
            f"Held-out real tiles, moved {REACH:g} SD toward each class but their own. The judge is a ResNet-18 on "
            "pixels: the shares for which its score rose above that of the unchanged drawing, and that it called so.",
            f"ResNet-18 models, each audited on about {effort.audited} held-out crops. The shifts are simulated. A "
            f"model is stain-driven from a swing of {STAIN_DRIVEN_FROM:g} SD; low and high are its 95% interval.",
        )
        folder.write_table("transitions.csv", transitions)
        folder.write_table("audits.csv", audited)
        sections = [
            Section("Transitions", [Table(transitions, captions[0])]),
            Section("The audit", [Table(audited, captions[1])]),
            Section("Transitions and leading components, drawn", pictures),
        ]
        notices = [*pack_notices(lab.pack.manifest), *["A quick run: these figures mean nothing."] * quick]
        folder.write_text("report.html", render_page("Interpretation", sections, notices))
    typer.echo(f"Open {out / 'report.html'}")


if __name__ == "__main__":
    typer.run(main)
