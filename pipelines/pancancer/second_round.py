"""The generator's second round: a teacher learns to sketch glands, and the generator learns from that teacher."""

import copy
from dataclasses import asdict, dataclass
from pathlib import Path

import pandas as pd
import torch
from pancancer.bank import Bank, wide_crops
from pancancer.glands import favoring_glands, gland_chances
from pancancer.stages import Drawing, Sketching, Stage

from vbiopsy.apps.generator.fit import load_critic
from vbiopsy.core.device import pick_device
from vbiopsy.gan.sketching.generator import SketchingGenerator
from vbiopsy.gan.sketching.sketcher import REDUCTION, Sketcher
from vbiopsy.gan.stored import with_weights
from vbiopsy.gan.tile_generator import TileGenerator
from vbiopsy.histology.extractors import Extractor
from vbiopsy.learn.learner import Learner, Resume
from vbiopsy.learn.seeding import seeded

NOVICE_WIDTHS = (64, 48, 32)
TEACHERS_GLAND_SHARE, DRAWINGS_GLAND_SHARE = 0.75, 0.5
SKETCH_STEPS = 4
CALIBRATION_TILES = 64


@dataclass(frozen=True)
class Plan:
    crops: int
    novice: Stage
    teacher: Stage
    drawing: Stage


PLAN = Plan(40_000, Stage(1000, 32, 0.012), Stage(5600, 32, 0.006), Stage(4000, 16, 7e-5))
QUICK_PLAN = Plan(16, Stage(2, 2, 0.012), Stage(2, 2, 0.006), Stage(2, 2, 7e-5))


def teach_glands(
    first: SketchingGenerator, fields: pd.DataFrame, extractor: Extractor, plan: Plan, work: Path, identity: object
) -> tuple[TileGenerator, dict[str, pd.Series]]:
    """A new generator, and each stage's loss by step. Checkpoints go to `work`; `identity` stands for `first`."""
    device, spec = pick_device(), first.architecture
    crops = wide_crops(fields, plan.crops)
    chances, on_device = gland_chances(crops, fields, extractor), torch.from_numpy(crops).to(device)

    def bank(gland_share: float) -> Bank:
        return Bank(on_device, torch.from_numpy(favoring_glands(chances, gland_share)).to(device))

    def learn(name: str, learner: Learner) -> pd.Series:
        return learner.to(device).learn(name, asdict(plan), 0, Resume(work, name.lower(), identity)).iloc[:, 0]

    with seeded():
        small = Sketcher(spec.style_dim, spec.resolution // REDUCTION, NOVICE_WIDTHS, SKETCH_STEPS).to(device)
        critic = load_critic(extractor.space, None, "sketch").to(device)
        critic.calibrate(bank(DRAWINGS_GLAND_SHARE).tiles(CALIBRATION_TILES))
    unguided = spec.model_copy(update={"sketch_steps": SKETCH_STEPS, "sketch_guidance": 0.0})
    generator = with_weights(unguided, copy.deepcopy(first.state_dict())).to(device).requires_grad_()
    assert isinstance(generator, SketchingGenerator)
    novice = Sketching(generator, extractor, bank(0), plan.novice, small)
    teacher = Sketching(generator, extractor, bank(TEACHERS_GLAND_SHARE), plan.teacher, generator.sketcher)
    losses = {"Novice's loss": learn("Novice", novice), "Teacher's loss": learn("Teacher", teacher)}
    generator.sketcher.load_state_dict(teacher.average.state_dict())
    teachers = teacher.average, novice.average
    drawing = Drawing(generator, extractor, bank(DRAWINGS_GLAND_SHARE), plan.drawing, critic, teachers)
    losses["Feature L1"] = learn("Drawing", drawing)
    return with_weights(unguided, drawing.average.cpu().state_dict()), losses
