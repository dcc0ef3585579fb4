"""Why a place on a slide gives no tile. Every command that cuts slides asks here."""

from PIL import Image

from vbiopsy.histology.filters import INK_PX, gray_fraction, ink_fraction, sharpness
from vbiopsy.histology.settings import HistologySettings
from vbiopsy.histology.slide import Slide, UnusableSlide

BACKGROUND, INK, BLURRED, UNREADABLE = "background", "ink", "blurred", "unreadable"
NO_TILES_REMEDY = "look at the slide, and at histology.max_gray_fraction, max_ink_fraction and min_sharpness"


class NoTissue(UnusableSlide):
    """All of it was read, and filtered out."""


def why_no_tissue(slide: Slide, left: int, top: int, side: int, settings: HistologySettings) -> str | None:
    """BACKGROUND or INK, each judged on the coarsest level that shows enough of the tile. Raises OpenSlideError."""
    found = tissue_picture(slide, left, top, side, settings)
    return found if isinstance(found, str) else None


def tissue_picture(slide: Slide, left: int, top: int, side: int, settings: HistologySettings) -> Image.Image | str:
    """As `why_no_tissue`, but for tissue it gives the small picture that was judged."""

    def on_level(level: int) -> Image.Image:
        level_side = int(side / slide.downsamples[level])
        return slide.read_level(left, top, level, (level_side, level_side))

    coarsest = max(0, sum(downsample < side for downsample in slide.downsamples) - 1)
    image = on_level(coarsest)
    if gray_fraction(image) > settings.max_gray_fraction:
        return BACKGROUND
    if image.width < INK_PX:
        image = on_level(slide.level_for(side / INK_PX))
    return INK if ink_fraction(image) > settings.max_ink_fraction else image


def require_tiles(slide: Slide, n_kept: int, n_unreadable: int, counts: str) -> None:
    if n_kept < n_unreadable:
        raise UnusableSlide(f"{slide.name} is mostly unreadable ({counts}); copy or scan it again")
    if not n_kept:
        raise NoTissue(f"{slide.name} gives no tiles ({counts}); {NO_TILES_REMEDY}")


def is_blurred(image: Image.Image, settings: HistologySettings) -> bool:
    return bool(settings.min_sharpness) and sharpness(image) < settings.min_sharpness
