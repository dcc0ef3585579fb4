"""A command's keyword options, dealt to the settings that they belong to."""

from collections.abc import Mapping

from vbiopsy.classifiers.settings import ClassifierSettings, Cutting
from vbiopsy.core.errors import InputError
from vbiopsy.core.settings import Chosen, checked_options

_OF_TUNING = {"epochs", "batch_size", "learning_rate", "weight_decay", "last_stages"}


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
