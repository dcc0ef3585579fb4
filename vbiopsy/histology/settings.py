"""Settings for slides and bags."""

from vbiopsy.core.settings import Settings


class HistologySettings(Settings):
    pass
