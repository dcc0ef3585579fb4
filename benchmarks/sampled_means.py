"""How far a sampled mean is from that of all tiles, as a share of the distance between patients.

    python benchmarks/sampled_means.py --data DIR [--pack P] [--tolerance T]...

The slides are simulated from the features of real tiles, and have no spatial order for the sample to gain from. No
patient has enough tiles for a slide, so each slide has one patient's mean and variance, and the deviations of several.
The tolerance was chosen on the first colorectal set. The other two share no hospital with it, and check it.
"""

from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from PIL import Image
from scipy.spatial.distance import pdist

import vbiopsy
from vbiopsy.histology.estimate import sample_until_settled
from vbiopsy.histology.examples import corner_tiles, example_files
from vbiopsy.histology.filters import INK_PX
from vbiopsy.histology.looks import looks_of, small_window
from vbiopsy.histology.sampling import reference_distance
from vbiopsy.histology.settings import HistologySettings
from vbiopsy.histology.tiles import read_tile, resize_tile

TILES, PATIENTS, LEAST_FIELDS, FIELD_UM, LEAST_DEVIATIONS = 2000, 45, 10, 256, 400


def colorectal_patients(data):
    """Two lists of folders, from every second hospital each."""
    folders = sorted((data / "tiles-tcga-crc").glob("TCGA-*"))
    folders = [folder for folder in folders if len(list(folder.iterdir())) >= LEAST_FIELDS]
    hospitals = sorted({folder.name[5:7] for folder in folders})
    halves = ([folder for folder in folders if folder.name[5:7] in hospitals[start::2]] for start in (0, 1))
    return [[half[row] for row in np.random.default_rng(0).permutation(len(half))[:PATIENTS]] for half in halves]


def breast_patients(data):
    """But for those whose tiles set the scale of the tolerance."""
    bundled = {file.stem[3:] for file in example_files()}
    return [folder for folder in sorted((data / "tiles-tcga-brca").glob("TCGA-*")) if folder.name not in bundled]


def features_and_looks(folder, pack):
    space = pack.space
    side_px = round(FIELD_UM * space.tile_px / space.tile_um)
    fields = (resize_tile(read_tile(file), side_px) for file in sorted(folder.iterdir()))
    tiles = np.concatenate([corner_tiles(field, space.tile_px) for field in fields])
    small = (Image.fromarray(tile).resize((INK_PX, INK_PX), Image.Resampling.BOX) for tile in tiles)
    return pack.embed(tiles), looks_of(np.array([small_window(picture, space) for picture in small]))


def simulated_slide(patients, number, random):
    own = patients[number][0]
    features, looks = [], []
    for some_features, some_looks in patients[number:] + patients[:number]:
        if sum(map(len, features)) < LEAST_DEVIATIONS:
            features.append(some_features - some_features.mean(axis=0))
            looks.append(some_looks - some_looks.mean(axis=0))
    features, looks = np.concatenate(features), np.concatenate(looks)
    features = own.mean(axis=0) + features * np.sqrt(own.var(axis=0, ddof=1).sum() / features.var(axis=0).sum())
    rows = random.integers(len(features), size=TILES)
    return features[rows], looks[rows]


def embedded_and_error(features, looks, allowed_error, random):
    estimate = sample_until_settled(looks, lambda rows: (rows, features[rows]), lambda: allowed_error, random)
    if estimate is None:
        return len(features), 0
    mean = np.average(estimate.features, 0, estimate.weights)
    return len(estimate.taken), np.linalg.norm(mean - features.mean(axis=0))


def main(
    data: Annotated[Path, typer.Option()],
    pack: str = "pancancer",
    tolerance: Annotated[list[float] | None, typer.Option()] = None,
):
    loaded = vbiopsy.load_pack(pack)
    reference = reference_distance(loaded.extractor)
    choosing, checking = colorectal_patients(data)
    sets = {"colorectal, to choose": choosing, "colorectal, to check": checking, "breast": breast_patients(data)}
    for name, folders in sets.items():
        patients = [features_and_looks(folder, loaded) for folder in folders]
        distance = pdist([features.mean(axis=0) for features, _ in patients]).mean()
        for each in tolerance or [HistologySettings().mean_tolerance]:
            random = np.random.default_rng(0)
            slides = (simulated_slide(patients, number, random) for number in range(len(patients)))
            counts, errors = np.transpose([embedded_and_error(*slide, each * reference, random) for slide in slides])
            errors /= distance
            print(
                f"{name}, {len(patients)} patients, tolerance {each:g}: {counts.mean():.0f} tiles embedded (at most "
                f"{counts.max():.0f}); error {errors.mean():.1%} (at most {errors.max():.1%}; "
                f"{(errors > 0.05).sum()} over 5%)",
                flush=True,
            )


if __name__ == "__main__":
    typer.run(main)
