"""Settings for segmentation."""

from typing import Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from vbiopsy.core.settings import Settings

Channel = Literal["pre", "post", "post1", "post2", "last", "sub"]


class SegmenterTraining(Settings):
    steps: PositiveInt = 2000
    """The optimizer steps of each network. A stopped or finished run goes on from where it was if this is raised."""
    batch_size: int = Field(default=4, ge=1, le=256)
    """Each step takes this many patches of 96 mm."""
    learning_rate: PositiveFloat = 0.001
    """The default suits the bundled start; use 0.003 from a random one. It falls to 0 over the last half of steps."""
    held_out: float = Field(default=0.2, gt=0, lt=1)
    """This share of a cohort's patients is kept out of training, to measure Dice and HD95."""
    simulated_held_out: int = Field(default=20, ge=1)
    """Without a cohort, accuracy is measured on this many simulated studies. Every other one is a hard one."""
    second_look_studies: NonNegativeInt = 0
    """Then train a second, close look at small lesions on this many simulated studies. With 0, the result has none."""
    start: Literal["bundled", "random"] = "bundled"
    """The weights that training starts from. The anatomy network is trained only with `random` and no cohort."""


class SegmentationSettings(Settings):
    segmenter: str = "bundled"
    """`bundled`, `ftv` (needs a `box`), or a folder: a trained segmenter, a MONAI bundle or nnU-Net results."""
    satellite_mm: NonNegativeFloat = 10.0
    """Lesions within this distance of the likeliest join the mask; the others are only reported."""
    channels: tuple[Channel, ...] | None = None
    """What a MONAI bundle or nnU-Net takes as each input channel; by default, read from its channel names."""
    nnunet_mirroring: bool = False
    """Average an nnU-Net over mirror images, as its own program does by default; up to 8 times slower."""
    ftv_enhancement_percent: PositiveFloat = 70.0
    """Functional tumor volume: the least early enhancement."""
    ftv_neighbors: int = Field(default=4, ge=0, le=26)
    """Functional tumor volume: how many of a voxel's 26 neighbors must pass as well."""
    ftv_background_percent: float = Field(default=60.0, ge=0, le=100)
    """Functional tumor volume: the least pre-contrast signal, as a share of its 95th percentile in the box."""
    training: SegmenterTraining = SegmenterTraining()
    """For `vbiopsy train segmenter`."""
