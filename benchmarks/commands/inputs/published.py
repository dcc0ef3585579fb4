"""Files in the layout of the published archive, with random weights."""

from pathlib import Path

from benchmarks.commands.inputs import SEED

FEATURES = 768
SNAPSHOT = "FINAL_MODELS/CTransPath/snapshot.pkl"
SCORERS = "PRETRAINED_MODELS/mil"


def write_published(folder: Path, scorers: int, tile_px: int) -> None:
    import torch

    from tests.support.slideflow import write_mil
    from tests.support.snapshots import write_snapshot
    from vbiopsy.gan.generator import Generator

    torch.manual_seed(SEED)
    (folder / SNAPSHOT).parent.mkdir(parents=True)
    write_snapshot(folder / SNAPSHOT, Generator(FEATURES, tile_px))
    for number in range(scorers):
        write_mil(folder / SCORERS / f"attention_mil-signature_{number}", FEATURES, hidden=256, seed=SEED + number)
