"""What would fail for a patient's histology, from headers and annotation files alone."""

from vbiopsy.core.errors import InputError
from vbiopsy.core.space import FeatureSpace
from vbiopsy.histology.bags import read_bag_header
from vbiopsy.histology.grid import plan_grid
from vbiopsy.histology.parts import each_usable
from vbiopsy.histology.plan import (
    Item,
    Plan,
    describe_resizing,
    describe_skipped,
    plan_tumor,
    require_positions,
    require_tumor_bag,
)
from vbiopsy.histology.region import read_region, region_on
from vbiopsy.histology.settings import HistologySettings
from vbiopsy.histology.slide import Slide, UnusableSlide
from vbiopsy.histology.source import HistologySource
from vbiopsy.histology.tiles import open_image, require_one_tile


def check_histology(
    source: HistologySource, space: FeatureSpace | None, settings: HistologySettings
) -> tuple[str, ...]:
    """Notes on what was found, or the InputError of `embed_patient`. With no space, tiling is not checked."""
    plan = plan_tumor(source, settings)
    if plan.kind == "bag":
        notes = [_check_bag(item, plan.mpp, space, settings) for item in plan.items]
    elif plan.kind == "slide":
        notes = _check_slides(plan, space, settings)
    else:
        notes = [_check_images(plan, space, settings)]
    return *notes, *plan.notes


def _check_slides(plan: Plan, space: FeatureSpace | None, settings: HistologySettings) -> list[str]:
    notes, left_out = each_usable(plan.items, lambda item: _check_slide(item, plan.mpp, space, settings))
    if not notes:
        raise UnusableSlide(" | ".join(map(str, left_out)))
    return [*(f"left out: {why}" for why in left_out), *notes]


def _check_slide(item: Item, mpp: float | None, space: FeatureSpace | None, settings: HistologySettings) -> str:
    with Slide(item.path, mpp, item.label) as slide:
        region = None if item.is_auto else region_on(slide, item.annotation, settings.roi_labels)
        tiles = f", up to {len(plan_grid(slide, space, region).corners)} tiles" if space else ""
    where = "the tumor is yet to be chosen" if item.is_auto else region or "whole slide"
    return f"{slide.name}: {slide.mpp:.4g} µm per pixel, {where}{tiles}"


def _check_images(plan: Plan, space: FeatureSpace | None, settings: HistologySettings) -> str:
    sizes = set()

    def check(item: Item) -> None:
        if plan.mpp:
            _check_slide(item, plan.mpp, space, settings)
            return
        with open_image(item.path) as image:
            require_one_tile(item.path, image)
            sizes.add(image.width)

    _, problems = each_usable(plan.items, check, InputError)
    usable = len(plan.items) - len(problems)
    return f"{usable} images{describe_skipped(problems, usable)}{describe_resizing(sizes, space) if space else ''}"


def _check_bag(item: Item, mpp: float | None, space: FeatureSpace | None, settings: HistologySettings) -> str:
    if space is None and settings.foreign_space == "pack":
        return f"{item.path.name}: not checked without the pack"
    header = read_bag_header(item.path, settings.stated_space(space), expected=space, mpp=mpp)
    require_tumor_bag(item, header.origins, settings)
    require_positions(item, header.origins, header.has_centers)
    if item.annotation and not item.is_auto:
        read_region(item.annotation, settings.roi_labels)
    return f"{item.path.name}: a bag of {sum(origin.n_tiles for origin in header.origins)} tiles"
