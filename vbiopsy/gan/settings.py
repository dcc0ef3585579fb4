"""How a generator is trained."""

import math
from typing import Annotated, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from vbiopsy.core.option import Option
from vbiopsy.core.settings import Settings

DEFAULT_EXTRACTOR = "timm:vit_small_patch14_dinov2.lvd142m"
USUAL_TILE_PX = 128
CHECKPOINT_STEPS = 250

Widths = Annotated[
    tuple[PositiveInt, ...], BeforeValidator(lambda given: given.split(",") if isinstance(given, str) else given)
]


class TileGeometry(Settings):
    tile_um: PositiveFloat | None = None
    """A tile's side in µm. It must be given for a timm extractor; a published one has its own."""
    tile_px: Annotated[
        Literal[16, 32, 64, 128, 256, 512, 1024] | None,
        Option("N", default=f"a published extractor's own, else {USUAL_TILE_PX}"),
    ] = None
    """A drawn tile's side in pixels, which is a power of two from 16 to 1024."""
    input_px: int | None = Field(None, ge=8, le=1024)
    """The side of the central square that a timm extractor sees. If empty, 7/8 of the tile."""
    stain: Literal["none", "reinhard", "macenko"] | None = None
    """Normalize the stain of real tiles by this method, in training and wherever the pack is used."""
    mpp: PositiveFloat | None = None
    """The µm per pixel. Tiles are then cropped from images, which otherwise are one tile each; for slides it
    overrides the headers."""


class GeneratorTraining(Settings):
    recipe: Literal["fast", "sketch", "paper", "stylegan"] = "fast"
    """`fast` suits minutes on a CPU, and `sketch` hours. `paper` is as published, and `stylegan` the same without
    features. Unless a recipe is given, a pack is fine-tuned by the one that suits its generator."""
    images: PositiveInt = 50_000
    """Training ends after this many tiles have been drawn."""
    batch: PositiveInt = 8
    """The number of tiles in a step, over all processes."""
    micro_batch: PositiveInt | None = None
    """How many tiles a process works on at once; fewer save memory and give the same result.
    If empty, its whole share."""
    pool: int = Field(1024, ge=2)
    """How many fresh tiles are embedded at a time. The pixels of two pools are in memory."""
    stain_variation: float = Field(0.0, ge=0, le=1)
    """The share of training tiles whose stain, contrast, focus and compression are varied, as between sites."""
    learning_rate: PositiveFloat = 1.0
    """A factor on the recipe's learning rates."""
    half_precision: bool = True
    """Use bfloat16 where the device has it, and float16 on other GPUs."""
    checkpoint_images: Annotated[PositiveInt | None, Option(default=f"{CHECKPOINT_STEPS} batches")] = None
    """The number of tiles between checkpoints, each of which comes with a sample sheet."""
    patience: NonNegativeInt = 500
    """For how many steps the training may look diverged before it is stopped. With 0, only NaN stops it."""

    channels: Annotated[Widths | None, Option("N,N,...", one_text=True)] = None
    """The generator's widths at 4, 8, ... px up to the tile's side, as in 64,64,32,16; the sketch recipe takes five.
    If empty, the recipe's."""
    style_dim: PositiveInt | None = None
    """The length of a style vector. If empty, the recipe's."""
    mapping_layers: PositiveInt | None = None
    """The number of layers that make styles. If empty, the recipe's."""

    feature_weight: PositiveFloat | None = None
    """The feature term's weight, the paper's λ. If empty, it is set so that the feature term starts at 10."""
    r1_gamma: PositiveFloat | None = None
    """The weight of the R1 penalty. If empty, 8.2 at 512 px, in proportion to the pixels."""
    path_weight: NonNegativeFloat = 2.0
    """The weight of the path-length penalty."""
    style_mixing: float = Field(0.9, ge=0, le=1)
    """The share of tiles whose later styles come from Gaussian noise."""
    ada: bool = True
    """Augment what the discriminator sees, as much as it takes to keep it from memorizing."""
    ada_images: PositiveInt = 500_000
    """The number of tiles over which the probability of augmentation can go from 0 to 1."""

    @property
    def steps(self) -> int:
        return math.ceil(self.images / self.batch)

    @property
    def checkpoint_steps(self) -> int:
        return math.ceil(self.checkpoint_images / self.batch) if self.checkpoint_images else CHECKPOINT_STEPS

    @property
    def sizes(self) -> dict[str, object]:
        """The fields of `Architecture` that were chosen."""
        return self.model_dump(include={"channels", "style_dim", "mapping_layers"}, exclude_none=True)

    @property
    def fixed(self) -> dict[str, object]:
        """What may not change when a training is resumed."""
        free = {"images", "micro_batch", "learning_rate", "checkpoint_images", "patience"}
        return self.model_dump(exclude=free, exclude_defaults=True)

    @model_validator(mode="after")
    def _all_are_used(self) -> Self:
        of_stylegan = {"r1_gamma", "path_weight", "style_mixing", "ada", "ada_images"}
        unused = {
            "fast": {"feature_weight", *of_stylegan},
            "sketch": {"feature_weight", "mapping_layers", *of_stylegan},
            "stylegan": {"feature_weight"},
        }
        given = sorted(unused.get(self.recipe, set()) & set(self.fixed))
        if given:
            raise ValueError(f"{given[0]} belongs to the paper recipe; the {self.recipe} one has no use for it")
        if self.recipe == "sketch" and (self.batch % 2 or (self.micro_batch or 0) % 2):
            raise ValueError("the sketch recipe halves each batch, so batch and micro_batch must be even")
        return self
