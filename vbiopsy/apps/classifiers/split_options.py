"""The keyword options of the commands that train tile classifiers, dealt to the settings that they belong to."""

from collections.abc import Mapping

from vbiopsy.classifiers.model import ClassifierSpec
from vbiopsy.classifiers.settings import ClassifierSettings, Cutting
from vbiopsy.core.errors import InputError
from vbiopsy.core.settings import Chosen, checked_options

_OF_TUNING = {"epochs", "batch", "learning_rate", "weight_decay", "last_stages"}


def split_options(
    kind: type[Chosen], command: str, options: Mapping[str, object]
) -> tuple[Chosen, ClassifierSettings, Cutting]:
    """What is no option of the classifier or of the cutting must be one of `kind`."""
    rest = dict(options)
    learning, cutting = (
        {key: rest.pop(key, None) for key in one.model_fields} for one in (ClassifierSettings, Cutting)
    )
    settings = checked_options(ClassifierSettings, command, **learning)
    if settings.layers == "head" and (idle := settings.model_fields_set & _OF_TUNING):
        raise InputError(f"{min(idle)} has no effect on a head alone; give --layers last or all, or leave it out")
    return checked_options(kind, command, **rest), settings, checked_options(Cutting, command, **cutting)


def as_at_start(
    spec: ClassifierSpec, learning: ClassifierSettings, cutting: Cutting
) -> tuple[ClassifierSettings, Cutting]:
    """The earlier model's tiles, unless another scale or stain is asked for."""
    if cutting.tile_px not in (None, spec.tile_px):
        raise InputError(f"the model in --start takes tiles of {spec.tile_px} px; leave out --tile-px")
    stain = learning.stain if "stain" in learning.model_fields_set else spec.stain
    size = {"tile_px": spec.tile_px, "tile_um": cutting.tile_um or spec.tile_um}
    return learning.model_copy(update={"stain": stain}), cutting.model_copy(update=size)
