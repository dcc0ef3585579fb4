"""pyradiomics' undecimated wavelet bands, computed only within a box of the image."""

import math
from collections.abc import Iterator

import numpy as np
import pywt

from vbiopsy.core.kernel import kernel
from vbiopsy.radiomics.plan import Options
from vbiopsy.radiomics.region import Box


def wavelet_bands(image: np.ndarray, box: Box, options: Options) -> Iterator[tuple[str, np.ndarray]]:
    """Each level's detail bands, then the last level's smooth band. Letters are in x, y, z order."""
    wavelet = pywt.Wavelet(options.wavelet)
    filters = {"L": np.array(wavelet.dec_lo), "H": np.array(wavelet.dec_hi)}
    axes = options.axes[::-1]
    before, after = wavelet.dec_len // 2 - 1, wavelet.dec_len // 2
    passes = options.start_level + options.level
    smooth = _periodic_window(image, box, axes, passes * before, passes * after)
    smooth_letters = "L" * len(axes)
    for done in range(1, passes + 1):
        level, left = done - options.start_level, passes - done
        prefix = "wavelet" if level == 1 else f"wavelet{level}"
        margins = slice(left * before, -left * after or None)
        within_box = tuple(margins if axis in axes else slice(None) for axis in range(3))
        for letters, band in _split(smooth, axes, filters):
            if letters == smooth_letters:
                smooth = band
            elif level >= 1:
                yield f"{prefix}-{letters}", band[within_box]
    yield f"{prefix}-{smooth_letters}", smooth


def _periodic_window(image: np.ndarray, box: Box, axes: tuple[int, ...], before: int, after: int) -> np.ndarray:
    """The box with margins. The image repeats, after an odd axis has gained a copy of its first slice."""
    for axis, (side, length) in enumerate(zip(box, image.shape, strict=True)):
        start, stop = (side.start - before, side.stop + after) if axis in axes else (side.start, side.stop)
        wraps = start < 0 or stop > length
        cut = np.arange(start, stop) % (length + length % 2) % length if wraps else slice(start, stop)
        image = image[(slice(None),) * axis + (cut,)]
    return np.ascontiguousarray(image, np.float64)


def _split(
    window: np.ndarray, axes: tuple[int, ...], filters: dict[str, np.ndarray], letters: str = ""
) -> Iterator[tuple[str, np.ndarray]]:
    """Filter along each axis in turn, so that 8 bands share 14 passes."""
    if not axes:
        yield letters, window
        return
    axis = axes[0]
    for letter, taps in filters.items():
        shape = list(window.shape)
        shape[axis] -= len(taps) - 1
        filtered = np.empty(shape)
        rows, step = math.prod(shape[:axis]), math.prod(shape[axis + 1 :])
        _convolve(window.reshape(rows, -1), taps, step, filtered.reshape(rows, -1))
        yield from _split(filtered, axes[1:], filters, letters + letter)


@kernel
def _convolve(rows: np.ndarray, taps: np.ndarray, step: int, filtered: np.ndarray) -> None:
    """Sums in PyWavelets' order, so that a value on a bin edge falls on the same side of it."""
    for row in range(len(rows)):
        target = filtered[row]
        for k in range(0, len(taps), 2):  # every wavelet has an even number of taps
            source, next_source = rows[row, (len(taps) - 1 - k) * step :], rows[row, (len(taps) - 2 - k) * step :]
            tap, next_tap = taps[k], taps[k + 1]
            for n in range(len(target)):
                target[n] = (target[n] if k else 0.0) + tap * source[n] + next_tap * next_source[n]
