"""Settings for reading and preparing a study."""

from pydantic import Field, PositiveFloat

from vbiopsy.core.settings import Settings

KINETIC_PREFIX = "kinetic_"


class MriSettings(Settings):
    post_time_s: PositiveFloat = 120.0
    """`post` is the phase nearest this time after injection; where times are not known, it is `post1`."""
    late_time_s: PositiveFloat = 450.0
    """Kinetics take the phase nearest this time as the late one; where times are not known, they take the last."""
    motion_correction: bool = False
    """Register each phase rigidly to `post`, on which masks are usually drawn."""
    bias_correction: bool = False
    """Divide every phase by one N4 bias field, estimated on the pre-contrast phase."""
    spacing_mm: float = Field(1.0, ge=0.25, le=5.0)
    """Side of the cubic voxels on which radiomics are computed."""
    margin_mm: float = Field(3.0, gt=0.0, le=30.0)
    """How far the tumor is eroded and dilated."""
    enhancement_floor: PositiveFloat = 0.1
    """The least denominator of percent enhancement, as a share of the mean pre-contrast intensity of tissue."""
