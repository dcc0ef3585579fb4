"""Whether something repeats from one drawn tile to the next.

Tissue has no favorite place in a tile, so averages over tiles are flat but for chance, and shifting each tile at random
shows how large chance is. Whatever the real tiles have in the same place, such as a centered cell, is no artifact.
"""

from dataclasses import dataclass

import numpy as np
from scipy import fft, ndimage, signal

from vbiopsy.apps.generator.evaluation.quality.distances import LEAST_TILES
from vbiopsy.core.errors import InputError
from vbiopsy.learn.tile_sets import Tiles

MOST_TILES = 512
SHIFTINGS = 16
CHANCE_SDS = 4
BLOTCH_SHARE = 1 / 32
# With enough tiles, any generator's faintest habit is beyond chance. These are about the least that can be seen.
VISIBLE_LEVELS, VISIBLE_CONTRAST, VISIBLE_WAVE_LEVELS = 4.0, 20.0, 1.0
LOG_POWER_SD = np.pi / np.sqrt(6)
PEAK_SDS = 6
LEAST_CYCLES = 4
NEIGHBOR_FREQUENCIES = 7


@dataclass(frozen=True)
class Check:
    """One kind of artifact, at the place where it stands out most."""

    name: str
    unit: str
    drawn: float
    real: float
    """The same measure of the real tiles, at the same place."""
    chance: float
    visible: float
    where: str
    found: bool
    """Whether `drawn` exceeds `real` by more than both `chance` and `visible`."""


@dataclass(frozen=True)
class Averages:
    color: np.ndarray
    """[h, w, 3]: the mean tile less its mean color, in gray levels."""
    contrast: np.ndarray
    """[h, w]: local contrast, in percent above the tiles' usual."""
    waves: np.ndarray
    """[h, w], by frequency as from fft2: the amplitude above that of neighboring frequencies, in gray levels."""


@dataclass(frozen=True)
class Artifacts:
    tiles: int
    checks: tuple[Check, ...]
    drawn: Averages
    real: Averages

    @property
    def found(self) -> tuple[Check, ...]:
        return tuple(check for check in self.checks if check.found)


def find_artifacts(drawn: Tiles, real: Tiles, seed: int = 0) -> Artifacts:
    """From uint8 tiles [n, h, w, 3] and real ones of the same size. Up to 512 of each are used."""
    if min(len(drawn), len(real)) < LEAST_TILES or drawn[0].shape != real[0].shape:
        raise InputError(f"the check for artifacts needs {LEAST_TILES} drawn and real tiles of one size; give more")
    random = np.random.default_rng(seed)
    ours, theirs = (np.random.default_rng(seed).permutation(len(each))[:MOST_TILES] for each in (drawn, real))
    maps = _mean_maps(drawn, ours, SHIFTINGS, random)
    waves, wave_chance = _waves(drawn, ours)
    (real_map,) = _mean_maps(real, theirs, 0, random)
    real_waves, _ = _waves(real, theirs)

    checks = []
    for name, unit, measure, visible in (
        ("fixed detail", "gray levels", lambda each: np.abs(each[:3] - _smooth(each[:3])).max(0), VISIBLE_LEVELS),
        ("fixed blotch", "gray levels", lambda each: np.abs(_smooth(each[:3])).max(0), VISIBLE_LEVELS),
        ("fixed contrast", "percent", lambda each: np.abs(_smooth(each[3])), VISIBLE_CONTRAST),
    ):
        by_chance = [measure(shifted).max() for shifted in maps[1:]]
        chance = np.mean(by_chance) + CHANCE_SDS * np.std(by_chance)
        checks.append(_check(name, unit, measure(maps[0]), measure(real_map), chance, visible, periodic=False))
    checks.append(
        _check("periodic pattern", "gray levels", waves, real_waves, wave_chance, VISIBLE_WAVE_LEVELS, periodic=True)
    )
    drawn_averages, real_averages = (
        Averages(np.moveaxis(each[:3], 0, 2), _smooth(each[3]), own)
        for each, own in ((maps[0], waves), (real_map, real_waves))
    )
    return Artifacts(len(ours), tuple(checks), drawn_averages, real_averages)


def _check(
    name: str, unit: str, drawn: np.ndarray, real: np.ndarray, chance: np.ndarray, visible: float, *, periodic: bool
) -> Check:
    chance = np.broadcast_to(chance, drawn.shape)
    excess = (drawn - real) / np.maximum(chance, visible)
    y, x = place = np.unravel_index(excess.argmax(), drawn.shape)
    where = f"x {x}, y {y}"
    if periodic:
        cycles = np.abs(fft.fftfreq(len(drawn)))
        periods = [f"{1 / cycles[at]:.3g} px {way}" for at, way in ((x, "across"), (y, "down")) if at]
        where = f"every {' and '.join(periods)}" if periods else ""
    ours, theirs, by_chance = (float(each[place]) for each in (drawn, real, chance))
    return Check(name, unit, ours, theirs, by_chance, visible, where, bool(excess[place] > 1))


def _mean_maps(tiles: Tiles, rows: np.ndarray, shiftings: int, random: np.random.Generator) -> np.ndarray:
    """[1 + shiftings, 4, h, w]: three colors and the contrast, as the tiles are and then shifted at random."""
    side = len(tiles[0])
    totals = np.zeros((1 + shiftings, 4, side, side), np.float32)
    for row in rows:
        colors = np.moveaxis(tiles[int(row)], 2, 0).astype(np.float32)
        contrast = np.hypot(*np.gradient(colors.mean(0)))
        # Near the tile's mean this moves as a percentage does, but a speck on glass cannot outweigh other tiles.
        layers = np.concatenate([colors, [400 * contrast / (contrast + contrast.mean() + 1)]])
        repeated = np.tile(layers - layers.mean((1, 2), keepdims=True), (1, 2, 2))
        for total, (y, x) in zip(totals, [(0, 0), *random.integers(side, size=(shiftings, 2))], strict=True):
            total += repeated[:, y : y + side, x : x + side]
    return totals / len(rows)


def _smooth(maps: np.ndarray) -> np.ndarray:
    return ndimage.gaussian_filter(maps, BLOTCH_SHARE * maps.shape[-1], axes=(-2, -1))


def _waves(tiles: Tiles, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The amplitude of peaks in the mean log spectrum, which are there whatever their phase, and what chance gives."""
    side = len(tiles[0])
    window = np.outer(*[signal.windows.hann(side, sym=False).astype(np.float32)] * 2)
    log_power = np.zeros((side, side))
    for row in rows:
        colors = np.moveaxis(tiles[int(row)], 2, 0).astype(np.float32)
        spectrum = fft.fft2((colors - colors.mean((1, 2), keepdims=True)) * window) / window.sum()
        log_power += np.log((np.abs(spectrum) ** 2).mean(0) + 1e-8) / len(rows)
    cycles = np.abs(fft.fftfreq(side, 1 / side))
    radii = np.hypot(cycles, cycles[:, None])
    # Near the center the spectrum is one steep peak, which its neighbors underrate. Its own ring does not.
    rings = np.rint(radii).astype(int) + 1
    of_ring = np.interp(radii, *(ndimage.median(each, rings, np.unique(rings)) for each in (radii, log_power)))
    nearby = ndimage.median_filter(log_power, NEIGHBOR_FREQUENCIES, mode="wrap")
    around = np.exp(np.where(radii < side / 4, np.maximum(nearby, of_ring), nearby))
    # A wave is split between two frequencies, unless it is its own mirror image, as a checkerboard is.
    halves = 2 - np.outer(*[cycles % (side / 2) == 0] * 2)
    peaks = np.maximum(np.exp(log_power) - around, 0) * (radii >= LEAST_CYCLES)
    by_chance = around * np.expm1(PEAK_SDS * LOG_POWER_SD / np.sqrt(len(rows)))
    return halves * np.sqrt(peaks), halves * np.sqrt(by_chance)
