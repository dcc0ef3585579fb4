"""The simulated study that the radiomics benchmarks measure: textured tissue around a round, enhancing tumor."""

import numpy as np
from scipy import ndimage

SMALL_MM = 25.0
LARGE_MM = SMALL_MM * 10 ** (1 / 3)
MARGIN_MM = 3.0


def phases_and_radius(shape, spacing_mm, diameter_mm, seed=0):
    """Pre- and post-contrast volumes, and each voxel's distance in mm from the tumor's center; all z, y, x."""
    rng = np.random.default_rng(seed)
    axes = [(np.arange(n, dtype=np.float32) - n / 2 + 0.3) * mm for n, mm in zip(shape, spacing_mm, strict=True)]
    radius_mm = np.sqrt(sum(axis**2 for axis in np.meshgrid(*axes, indexing="ij", sparse=True)))

    def noise():
        return rng.standard_normal(shape, np.float32)

    def texture():
        smooth = ndimage.uniform_filter(noise(), 5)
        return smooth / smooth.std()

    tissue = 300 + 40 * texture()
    uptake = 0.1 + (1.1 + 0.25 * texture()) * np.clip(0.5 + (diameter_mm / 2 - radius_mm) / 2, 0, 1)
    return np.abs(tissue + 12 * noise()), np.abs(tissue * (1 + uptake) + 12 * noise()), radius_mm


def maps_and_regions(diameter_mm):
    """The default four maps and four regions, as whole volumes of 256×256×120 voxels of 1 mm."""
    pre, post, radius_mm = phases_and_radius((120, 256, 256), (1, 1, 1), diameter_mm)
    pre, post, beyond_mm = pre.astype(float), post.astype(float), radius_mm - diameter_mm / 2
    maps = {"pre": pre, "post": post, "sub": post - pre, "pe": 100 * (post - pre) / np.maximum(pre, 30)}
    regions = {"tumor": beyond_mm <= 0, "eroded": beyond_mm <= -MARGIN_MM, "dilated": beyond_mm <= MARGIN_MM}
    regions["rim"] = regions["dilated"] & ~regions["tumor"]
    return maps, {name: inside.astype(np.uint8) for name, inside in regions.items()}
