"""The time and recall of a query in an index as large as the paper's, on simulated vectors.

    python benchmarks/search.py [--tiles 475000]

The vectors are drawn to resemble textures of real tiles (ResNet-18's layer2, on 1,860 breast tiles of AMi-Br): a mean
cosine of 0.93, variances that fall as 1 / rank^1.2, 59% of the variance within a slide, and distances from the mean
that vary by 19% (15% in the real tiles). The rest lies between 32 overlapping tissue types and between slides. Within
a slide tiles are Gaussian in all 1,024 dimensions, so there are no tight clusters to find, and queries come from
slides not in the index.
Times are CPU times on one thread, for the query's two views, without the extractor.
"""

import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import faiss
import numpy as np
import typer
from threadpoolctl import threadpool_limits

from vbiopsy.apps.search.index.catalog import Source
from vbiopsy.apps.search.index.index import Index
from vbiopsy.apps.search.index.manifest import Manifest
from vbiopsy.apps.search.index.writer import IndexWriter
from vbiopsy.core.space import FeatureSpace
from vbiopsy.stats.nearest import unit

WIDTH, TYPES, TILES_A_SLIDE, QUERIES, K = 1024, 32, 66, 100, 10
MEAN_COSINE, DECAY, SPREAD_VARIATION = 0.93, 1.2, 0.1
SHARE_OF_TYPES, SHARE_OF_SLIDES, SHARE_OF_TILES = 0.15, 0.26, 0.59
TARGET_MS, TARGET_RECALL = 50, 0.95


class Simulation:
    def __init__(self) -> None:
        self.rng = np.random.default_rng(0)
        variances = np.arange(1, WIDTH + 1) ** -DECAY
        self.scales = np.sqrt(variances / variances.sum() * (1 / MEAN_COSINE - 1)).astype(np.float32)
        self.mean, self.types = unit(self.rng.standard_normal(WIDTH)), self.draw(TYPES, SHARE_OF_TYPES)

    def draw(self, count: int, share: float) -> np.ndarray:
        """Along the principal axes. No rotation is needed, since the index rotates at random."""
        return self.rng.standard_normal((count, WIDTH), np.float32) * (self.scales * share**0.5)

    def slide(self, kind: int, tiles: int) -> np.ndarray:
        offsets = self.types[kind] + self.draw(1, SHARE_OF_SLIDES) + self.draw(tiles, SHARE_OF_TILES)
        return self.mean + offsets * self.rng.lognormal(0, SPREAD_VARIATION, (tiles, 1)).astype(np.float32)

    def queries(self, shift: float = 0) -> np.ndarray:
        """[queries, 2 views, WIDTH]. A shift, as by another camera, is as large as that share of all the variance."""
        tiles = np.concatenate([self.slide(number % TYPES, 1) for number in range(QUERIES)]) + self.draw(1, shift)
        return unit(np.stack([tiles, tiles + self.draw(QUERIES, 0.2)], axis=1))


def build(folder: Path, simulation: Simulation, tiles: int) -> Index:
    space = FeatureSpace(extractor="simulated", feature_dim=WIDTH, tile_um=128, tile_px=256, input_px=256)
    writer = IndexWriter(folder, Manifest(space=space))
    for number, start in enumerate(range(0, tiles, TILES_A_SLIDE)):
        count, kind = min(TILES_A_SLIDE, tiles - start), number % TYPES
        labels = {"type": str(kind), "quarter": str(kind % 4)}
        writer.add_vectors([Source(*[f"s{number}"] * 3, count, labels=labels)], simulation.slide(kind, count))
    return writer.finish()


def measure(index: Index, queries: np.ndarray, cases: dict[str, tuple[dict, bool]]) -> Iterator[tuple]:
    """The truth is a plain product with every vector."""
    cosines = (queries.reshape(-1, WIDTH) @ index.vectors.T).reshape(QUERIES, 2, -1).max(axis=1)
    starts = np.arange(0, len(index), TILES_A_SLIDE)
    for name, (where, one_a_slide) in cases.items():
        times, recalls = [], []
        for views, truth in zip(queries, cosines, strict=True):
            started = time.process_time()
            allowed = index.catalog.allowed(where)
            found = index.nearest(views, K, allowed, one_a_slide=one_a_slide).rows
            times.append(1000 * (time.process_time() - started))
            truth = np.where(allowed, truth, -1)
            best = np.maximum.reduceat(truth, starts) if one_a_slide else truth
            recalls.append(np.isin(truth[found], np.partition(best, -K)[-K:]).sum() / K)
        yield name, np.median(times), np.quantile(times, 0.95), np.mean(recalls)


def main(tiles: int = 475_000) -> None:
    simulation = Simulation()
    with TemporaryDirectory() as folder, threadpool_limits(1):
        faiss.omp_set_num_threads(1)
        started = time.process_time()
        build(Path(folder), simulation, tiles)
        built = time.process_time()
        index = Index(folder)
        queries, everything = simulation.queries(), np.ones(tiles, bool)
        index.nearest(queries[0], K, everything)
        opened = time.process_time()
        index.nearest(queries[0], K, everything, exact=True)
        exact_ms = 1000 * (time.process_time() - opened)
        print(
            f"{tiles:,} simulated tiles: drawn and built in {built - started:.0f} s, opened in {opened - built:.1f} s"
        )
        print(f"an exact search takes {exact_ms:.0f} ms")
        cases = {
            "10 nearest tiles": ({}, False),
            "one hit a slide": ({}, True),
            "a filter that keeps 31/32": ({"type!": "0"}, True),
            "a filter that keeps 1/4": ({"quarter": "0"}, True),
            "a filter that keeps 1/32": ({"type": "0"}, True),
        }
        rows = [*measure(index, queries, cases)]
        rows += measure(index, simulation.queries(shift=2), {"queries shifted off the data": ({}, True)})
    for name, median, slow, recall in rows:
        print(f"{name:30} median {median:5.1f} ms, 95th percentile {slow:5.1f} ms, recall at {K} {recall:.3f}")
    if any(median >= TARGET_MS or recall < TARGET_RECALL for _, median, _, recall in rows):
        raise SystemExit(f"missed the target of {TARGET_MS} ms with a recall of {TARGET_RECALL}")


if __name__ == "__main__":
    typer.run(main)
