"""Settings for reading and preparing a study."""

from vbiopsy.core.settings import Settings


class MriSettings(Settings):
    pass
