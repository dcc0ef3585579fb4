"""Settings for the encoder and its validation."""

from vbiopsy.core.settings import Settings


class EncoderSettings(Settings):
    pass


class ValidationSettings(Settings):
    pass
