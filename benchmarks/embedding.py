"""The speed of embedding slides.

    python benchmarks/embedding.py
    python benchmarks/embedding.py --data DIR [--slides N]

The first gives how busy a slide keeps the extractor, against the same number of tiles in memory, and memory against
slide size. Its slides are simulated: JPEG pyramids with levels 1, 4 and 16, half tissue and half glass. The extractors
have the real architectures and random weights.

The second gives the CPU time and the error of a study's mean vector, against embedding every tile in plain timm. Each
of its slides is pieced together from 2,000 random crops of one colorectal patient's real tiles. The last has as many
crops of stroma beside them, and `auto` for its annotation.
"""

import io
import multiprocessing
import os
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from pathlib import Path

import numpy as np
import openslide
import tifffile
import timm
import torch
import typer
from PIL import Image
from sampled_means import FIELD_UM, colorectal_patients, features_and_looks
from scipy.ndimage import gaussian_filter
from scipy.spatial.distance import pdist

import vbiopsy
from vbiopsy.core.space import FeatureSpace
from vbiopsy.histology.embedder import Embedder
from vbiopsy.histology.embedding import slide_bag
from vbiopsy.histology.extractors import PUBLISHED, Extractor, published_space
from vbiopsy.histology.extractors.networks import Network, build_timm
from vbiopsy.histology.patient import embed_patient
from vbiopsy.histology.rejection import why_no_tissue
from vbiopsy.histology.sampling import reference_distance
from vbiopsy.histology.settings import HistologySettings
from vbiopsy.histology.slide import Slide
from vbiopsy.histology.source import AUTO, HistologySource
from vbiopsy.histology.thumbnail import read_overview
from vbiopsy.histology.tiles import read_tile, resize_tile, write_tile
from vbiopsy.inputs.auto_roi import load_finder
from vbiopsy.packs.tumor import find_tumor_score
from vbiopsy.runs.tile_store import TileStore

STORED_PX = 256
REPEATS = 2
DOWNSAMPLES = 1, 4, 16
TUMOR_ROWS, COLUMNS, MPP = 40, 50, 0.5
COHORT = 20
STROMA = "TCGA-AC-A23E", "TCGA-AC-A2BK", "TCGA-S3-A6ZG"
STARTER = FeatureSpace(
    extractor="timm:vit_small_patch14_dinov2", feature_dim=384, tile_um=64, tile_px=128, input_px=112
)
CHEAP = FeatureSpace(extractor="timm:test_resnet", feature_dim=96, tile_um=400, tile_px=128, input_px=32)


def jpeg(colors, seed):
    rng = np.random.default_rng(seed)
    nuclei = gaussian_filter(rng.normal(size=(STORED_PX, STORED_PX)), 4) > 0.04
    pixels = np.array(colors)[nuclei.astype(int)] + rng.normal(0, 6, (STORED_PX, STORED_PX, 1))
    return encoded(pixels.clip(0, 255).astype(np.uint8))


def encoded(pixels):
    Image.fromarray(pixels).save(file := io.BytesIO(), "JPEG", quality=80)
    return file.getvalue()


def write_slide(path, tile_um, tiles_across, mpp):
    """The upper half is tissue. A few stored tiles are repeated, but each is decoded anew."""
    tissue = [jpeg([(225, 150, 190), (110, 60, 150)], seed) for seed in range(7)]
    glass = jpeg([(240, 240, 240)] * 2, 0)

    def level(downsample):
        side = int(tile_um / mpp) * tiles_across // downsample
        across = -(-side // STORED_PX)
        return (side, side), (tissue[n % 7] if n // across * STORED_PX < side / 2 else glass for n in range(across**2))

    return write_pyramid(path, level, mpp)


def write_mosaic(path, regions, random):
    """Each region is a list of fields, and fills TUMOR_ROWS rows with their crops, turned and flipped."""

    def crop(fields):
        field = fields[random.integers(len(fields))]
        top, left = random.integers(len(field) - STORED_PX + 1, size=2)
        turned = np.rot90(field[top : top + STORED_PX, left : left + STORED_PX], random.integers(4))
        return turned[:: random.choice([-1, 1])]

    rows = [[crop(fields) for _ in range(COLUMNS)] for fields in regions for _ in range(TUMOR_ROWS)]

    def level(downsample):
        image = np.vstack([np.asarray(Image.fromarray(np.hstack(row)).reduce(downsample)) for row in rows])
        height, width = image.shape[:2]
        whole = Image.fromarray(image)
        corners = [(x, y) for y in range(0, height, STORED_PX) for x in range(0, width, STORED_PX)]
        return (height, width), (
            encoded(np.asarray(whole.crop((x, y, x + STORED_PX, y + STORED_PX)))) for x, y in corners
        )

    return write_pyramid(path, level, MPP)


def write_pyramid(path, level, mpp):
    """`level` gives the size at one downsample, and its stored tiles as JPEG."""
    with tifffile.TiffWriter(path, bigtiff=True) as file:
        for downsample in DOWNSAMPLES:
            size, tiles = level(downsample)
            file.write(
                tiles,
                shape=(*size, 3),
                dtype=np.uint8,
                tile=(STORED_PX, STORED_PX),
                compression="zlib",
                subfiletype=int(downsample > 1),
                resolution=(1e4 / mpp, 1e4 / mpp),
                resolutionunit="CENTIMETER",
            )
    # tifffile stores encoded tiles as they are, but will not call them JPEG unless it has a codec of its own.
    with tifffile.TiffFile(path, mode="r+") as written:
        for page in written.pages:
            page.tags["Compression"].overwrite(tifffile.COMPRESSION.JPEG)
            page.tags["PhotometricInterpretation"].overwrite(tifffile.PHOTOMETRIC.YCBCR)
    return path


def random_extractor(space):
    timm_model = space.extractor.removeprefix("timm:")
    module = PUBLISHED[timm_model].build() if timm_model in PUBLISHED else build_timm(timm_model, space.input_px)
    return Extractor(Network(module, "", (0.5,) * 3, (0.25,) * 3), space).to(
        "cuda" if torch.cuda.is_available() else "cpu"
    )


def embed(path, extractor, thumbnail=None):
    with Slide(path) as slide:
        tiles = Embedder(slide, extractor, HistologySettings()).all_in(None)
        if thumbnail:
            write_tile(thumbnail, tiles.thumbnail(slide, None), synthetic=False)
        return slide_bag(slide, tiles, None)[0]


def timed(work, *arguments):
    start = np.array([time.perf_counter(), time.process_time()])
    result = work(*arguments)
    return np.array([time.perf_counter(), time.process_time()]) - start, result


def busyness(path, extractor):
    window = np.random.default_rng(0).integers(0, 256, (1, *[extractor.space.window_px] * 2, 3), np.uint8)
    extractor.embed(window.repeat(extractor.batch_size, 0))
    from_slide, from_memory = [], []
    for _ in range(REPEATS):
        seconds, bag = timed(embed, path, extractor)
        from_slide.append(seconds)
        from_memory.append(timed(extractor.embed, window.repeat(len(bag.features), 0))[0])
    wall, cpu = np.min(from_memory, 0) / np.min(from_slide, 0)
    rate = len(bag.features) / np.min(from_slide, 0)[0]
    thumbnail_s = timed(read_overview, Slide(path))[0][0]
    return f"{wall:.0%} as busy ({cpu:.0%} by CPU time), {rate:.0f} tiles/s; the thumbnail adds {thumbnail_s:.1f} s"


def peak_megabytes(path):
    embed(path, random_extractor(CHEAP), path.with_suffix(".png"))
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def plain_model(space):
    name, blocks = space.extractor.removeprefix("timm:").split("@")
    model = timm.create_model(name, pretrained=True, num_classes=0, img_size=space.input_px).eval()
    model.blocks = model.blocks[: int(blocks)]
    return model


@torch.inference_mode()
def plain_features(path, model, space):
    """Every tile, with no filter and none of vbiopsy's code."""
    mean, std = (torch.tensor(model.pretrained_cfg[key]).view(3, 1, 1) for key in ("mean", "std"))
    inset = (space.tile_px - space.input_px) // 2
    features = []
    with openslide.OpenSlide(path) as slide:
        width, height = slide.dimensions
        for top in range(0, height, STORED_PX):
            tiles = (slide.read_region((left, top), 0, (STORED_PX,) * 2) for left in range(0, width, STORED_PX))
            pixels = np.stack([tile.convert("RGB").resize((space.tile_px,) * 2, Image.LANCZOS) for tile in tiles])
            images = torch.from_numpy(pixels[:, inset:-inset, inset:-inset]).permute(0, 3, 1, 2) / 255
            tokens = model.forward_features((images - mean) / std)
            features.append(torch.cat([tokens[:, 0], tokens[:, 1:].mean(1)], dim=1))
    return torch.cat(features).numpy()


def is_tissue(path, settings):
    """A crop can be mostly glass, and is then no part of the mean that is to be estimated."""
    with Slide(path) as slide:
        corners = product(range(0, slide.height, STORED_PX), range(0, slide.width, STORED_PX))
        return [why_no_tissue(slide, left, top, STORED_PX, settings) is None for top, left in corners]


def study_means(data, n_slides, scratch):
    os.environ["VBIOPSY_HOME"] = str(scratch / "home")
    pack = vbiopsy.load_pack("pancancer", "cpu")
    extractor, model = pack.extractor, plain_model(pack.space)
    settings = HistologySettings(whole_slides=True)
    finder = load_finder(find_tumor_score(pack.folder, settings), settings, show=lambda choice: None)

    def fields(*folders):
        files = (file for folder in folders for file in sorted(folder.iterdir()))
        return [resize_tile(read_tile(file), round(FIELD_UM / MPP)) for file in files]

    patients = {folder: features_and_looks(folder, pack)[0] for folder in colorectal_patients(data)[1][:COHORT]}
    distance = pdist([features.mean(axis=0) for features in patients.values()]).mean()
    # `auto` gets the patient with the most tumor by its own score, so that it too finds about 2,000 tiles.
    for_auto = max(patients, key=lambda folder: finder.probabilities(patients[folder]).mean())
    for number, patient in enumerate([*list(patients)[: n_slides - 1], for_auto]):
        is_auto = number == n_slides - 1
        stroma = [fields(*(data / "tiles-tcga-brca" / name for name in STROMA))] if is_auto else []
        path = write_mosaic(scratch / "a.tif", [fields(patient), *stroma], np.random.default_rng(number))
        (_, plain_s), features = timed(plain_features, path, model, pack.space)
        tissue = features[is_tissue(path, settings)]
        tumor = tissue[finder.probabilities(tissue) > finder.threshold] if is_auto else tissue
        reference_distance.cache_clear()  # A worker pays for it once; here every slide does.
        source = HistologySource(path, AUTO if is_auto else None)
        store = TileStore(scratch / "out")
        (_, our_s), found = timed(embed_patient, source, pack.space, lambda: extractor, settings, finder, store)
        ratio = our_s / plain_s
        words = f"{patient.name}: {len(tumor)} of {len(features)} tiles are tumor; {found.notes[0].split(';')[0]}"
        words += f"; {ratio:.2f} of plain timm's {plain_s:.0f} CPU-seconds"
        if is_auto:
            words += f" ({ratio * len(features) / len(tumor):.2f} of its time for the tumor alone)"
        error = np.linalg.norm(found.mean - tumor.mean(axis=0)) / distance
        print(f"{words}; error {error:.1%} of the distance between {COHORT} patients", flush=True)


def main(data: Path | None = None, slides: int = 4):
    if data:
        with tempfile.TemporaryDirectory() as scratch:
            study_means(data, slides, Path(scratch))
        return
    print(f"{torch.get_num_threads()} threads; the target is 85%")
    with tempfile.TemporaryDirectory() as scratch:
        # First, since a new process starts with its parent's peak.
        peaks = []
        for across in 24, 96:
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                peaks.append(pool.submit(peak_megabytes, write_slide(Path(scratch, "a.tif"), 400, across, 1)).result())
        print(f"16 times the slide's area takes {peaks[1] / peaks[0]:.2f} times the memory ({peaks[1]:.0f} MB)")
        for name, space, across in ("CTransPath", published_space("ctranspath"), 12), ("starter", STARTER, 20):
            extractor = random_extractor(space)
            for magnification in 20, 40:
                path = write_slide(Path(scratch, "a.tif"), space.tile_um, across, 10 / magnification)
                print(f"{name}, {magnification}×: {busyness(path, extractor)}", flush=True)


if __name__ == "__main__":
    typer.run(main)
