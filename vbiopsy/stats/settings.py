"""Settings for outcome analyses."""

from vbiopsy.core.settings import Settings


class SurvivalSettings(Settings):
    pass
