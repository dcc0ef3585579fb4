"""A pack of the published size with random weights: the speed of its 777 scorers, and a simulated study through it.

python benchmarks/scoring.py [--run DIR]
"""

import argparse
import re
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import torch

import vbiopsy
from vbiopsy.apps.study.run.simulated_cohort import write_simulated_cohort
from vbiopsy.histology.extractors import PUBLISHED, load_extractor, published_space
from vbiopsy.histology.tiles import write_tile
from vbiopsy.learn.weights import write_tensors
from vbiopsy.packs.saving import save_pack
from vbiopsy.runs.folder import ResultsFolder
from vbiopsy.scoring.scorers import Scorers
from vbiopsy.scoring.stack import LAYERS, Stack
from vbiopsy.scoring.targets import Network, Target

N_SCORERS, HIDDEN, FEATURES, N_VECTORS, N_PATIENTS = 777, 256, 768, 1000, 24
SMALL_STUDY = {
    "workers": 1,
    "radiomics": {"parameters": {"setting": {"binCount": 16}, "imageType": {"Original": {}}}},
    "encoder": {"generator_epochs": 1},
    "validation": {"folds": 2, "extra_tiles": 0},
}


@contextmanager
def timed(what):
    wall, cpu, seconds = time.perf_counter(), time.process_time(), []
    yield seconds
    seconds.append(time.process_time() - cpu)
    print(f"{what:52}{time.perf_counter() - wall:7.2f} s, {seconds[0]:7.2f} s of CPU", flush=True)


def random_scorers():
    sizes, weights = ((HIDDEN, FEATURES), (HIDDEN // 2, HIDDEN), (2, HIDDEN // 2), (2, HIDDEN)), {}
    for layer, (rows, columns) in zip(LAYERS, sizes, strict=True):
        weights[f"{layer}.weight"] = torch.empty(N_SCORERS, rows, columns).uniform_(-(columns**-0.5), columns**-0.5)
        weights[f"{layer}.bias"] = torch.zeros(N_SCORERS, rows)
    targets = (Target(name=f"signature_{number}", classes=("low", "high")) for number in range(N_SCORERS))
    return Scorers([Stack(tuple(Network(targets=(target,)) for target in targets), weights)])


def random_pack(folder):
    torch.manual_seed(0)
    # The checkpoint counts patch merging to the stage before it.
    tensors = {
        re.sub(r"layers\.(\d)\.downsample", lambda stage: f"layers.{int(stage[1]) - 1}.downsample", name): tensor
        for name, tensor in PUBLISHED["ctranspath"].build().state_dict().items()
    }
    write_tensors(tensors, weights := folder / "ctranspath.safetensors")
    return save_pack(
        folder / "pack",
        name="random",
        space=load_extractor(published_space("ctranspath"), weights).space,
        generator=vbiopsy.Generator(feature_dim=FEATURES, resolution=512),
        scorers=random_scorers(),
        demonstration=True,
        extractor_weights=weights,
    )


def measure_scoring(folder):
    vectors = np.random.default_rng(0).normal(size=(N_VECTORS, FEATURES)).astype(np.float32)
    with timed("open the pack"):
        pack = vbiopsy.load_pack(folder, "cpu")
    with timed(f"score {N_VECTORS:,} vectors, loading the scorers too"):
        scores = pack.score(vectors)
    with timed("score them again") as ours:
        pack.score(vectors)
    with timed("the first layers alone, as plain matrix products") as plain:
        for block in pack.scorers.stacks[0].weights["encoder.weight"].flatten(0, 1).split(2048):
            block @ torch.from_numpy(vectors).T
    with timed(f"score them as one bag of {N_VECTORS:,} tiles"):
        pack.scorers.score_bag(vectors)
    for which in "first", "second":
        with timed(f"the digest, the {which} time"):
            _ = pack.digest
    print(f"Scoring takes {ours[0] / plain[0]:.2f} of the plain products' time, on {torch.get_num_threads()} threads.")
    print(
        f"A vector scored alone differs by at most {(pack.score(vectors[:1]) - scores[:1]).abs().max(axis=None):.0e}."
    )


def tinted_tile(place, traits, rng):
    tile = np.clip(128 + 40 * traits + rng.normal(0, 10, (512, 512, 3)), 0, 255).astype(np.uint8)
    write_tile(place / "tiles" / "0.png", tile)
    return place / "tiles"


def run_study(pack, out):
    with ResultsFolder(out / "cohort", "simulate", report="cohort.csv") as folder:
        cohort = write_simulated_cohort(folder, N_PATIENTS, tinted_tile, seed=0, tiny=True)
    with timed(f"vbiopsy run, {N_PATIENTS} simulated patients"):
        result = vbiopsy.run(cohort, out=out / "results", pack=pack, config=vbiopsy.Config(**SMALL_STUDY))
    scores = pd.read_csv(result.folder / "scores.csv", index_col=0)
    print(result.headline, *result.failures, sep="\n")
    print(f"scores.csv is {scores.shape}, with {len(list(result.folder.glob('tiles/*.png')))} tiles.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--run", type=Path, metavar="DIR", help="also take a small cohort through `vbiopsy run`")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        pack_folder = random_pack(Path(scratch))
        measure_scoring(pack_folder)
        if arguments.run:
            run_study(pack_folder, arguments.run)
