"""How busy a slide keeps the extractor, against the same number of tiles in memory, and memory against slide size.

The slides are simulated: JPEG pyramids with levels 1, 4 and 16, half tissue and half glass. The extractors have the
real architectures and random weights.

Usage: python benchmarks/embedding.py
"""

import io
import multiprocessing
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import tifffile
import torch
from PIL import Image
from scipy.ndimage import gaussian_filter

from vbiopsy.core.space import FeatureSpace
from vbiopsy.histology.embedding import embed_tiles, slide_bag
from vbiopsy.histology.extractors import PUBLISHED, Extractor, published_space
from vbiopsy.histology.extractors.networks import Network, build_timm
from vbiopsy.histology.settings import HistologySettings
from vbiopsy.histology.slide import Slide
from vbiopsy.histology.thumbnail import read_overview
from vbiopsy.histology.tiles import write_tile

STORED_PX = 256
REPEATS = 2
STARTER = FeatureSpace(
    extractor="timm:vit_small_patch14_dinov2", feature_dim=384, tile_um=64, tile_px=128, input_px=112
)
CHEAP = FeatureSpace(extractor="timm:test_resnet", feature_dim=96, tile_um=400, tile_px=128, input_px=32)


def jpeg(colors, seed):
    rng = np.random.default_rng(seed)
    nuclei = gaussian_filter(rng.normal(size=(STORED_PX, STORED_PX)), 4) > 0.04
    pixels = np.array(colors)[nuclei.astype(int)] + rng.normal(0, 6, (STORED_PX, STORED_PX, 1))
    Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(file := io.BytesIO(), "JPEG", quality=80)
    return file.getvalue()


def write_slide(path, tile_um, tiles_across, mpp):
    """The upper half is tissue. A few stored tiles are repeated, but each is decoded anew."""
    tissue = [jpeg([(225, 150, 190), (110, 60, 150)], seed) for seed in range(7)]
    glass = jpeg([(240, 240, 240)] * 2, 0)
    with tifffile.TiffWriter(path, bigtiff=True) as file:
        for downsample in 1, 4, 16:
            side = int(tile_um / mpp) * tiles_across // downsample
            across = -(-side // STORED_PX)
            file.write(
                (tissue[n % 7] if n // across * STORED_PX < side / 2 else glass for n in range(across**2)),
                shape=(side, side, 3),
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
        tiles = embed_tiles(slide, None, extractor, HistologySettings())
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


def main():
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
    main()
