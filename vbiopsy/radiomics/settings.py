"""Settings for radiomics."""

from vbiopsy.core.settings import Settings


class RadiomicsSettings(Settings):
    pass
