"""The mapper: from a drawn tile and a class signal to the offset of its styles, and its folder."""

import math
from pathlib import Path
from typing import Annotated

import torch
from pydantic import Field, PositiveFloat
from timm.models.resnet import BasicBlock, ResNet
from torch import Tensor, nn
from torch.nn import functional

from vbiopsy.core.errors import InputError
from vbiopsy.core.files import file_digest, own_folder
from vbiopsy.core.pointwise import subsample_first
from vbiopsy.core.settings import Document
from vbiopsy.gan.architecture import MAX_CHANNELS, MAX_RESOLUTION_PX, MAX_WIDTH
from vbiopsy.gan.layers import at_zero
from vbiopsy.gan.stored import WEIGHTS_FILE as GENERATOR_WEIGHTS
from vbiopsy.learn.weights import with_stored_weights, write_tensors
from vbiopsy.packs.manifest import GENERATOR_FOLDER
from vbiopsy.packs.pack import Pack

MAPPER_FOLDER, SPEC_FILE, WEIGHTS_FILE = "mapper", "mapper.json", "weights.safetensors"
LEVELS = 3

_Width = Annotated[int, Field(gt=0, le=MAX_CHANNELS)]
_Depth = Annotated[int, Field(gt=0, le=8)]


class MapperSpec(Document):
    FORMAT = "vbiopsy mapper"
    VERSION = 2

    pack: str
    generator_digest: str
    """Styles mean something only to one generator. A copy of the pack with other scorers has the same one."""
    score: str
    """The class or the number whose call it flips."""
    threshold: float
    """The output that parts the two calls: log-odds of 0, or the median of a number."""
    unit: PositiveFloat
    """The change in the output that counts as one in log-odds."""
    input_px: int = Field(ge=8, le=MAX_RESOLUTION_PX)
    blocks: tuple[_Depth, _Depth, _Depth, _Depth]
    widths: tuple[_Width, _Width, _Width, _Width]
    style_dim: int = Field(gt=0, le=MAX_WIDTH)
    slots: int = Field(ge=2, le=64)
    fingerprint: tuple[float, ...] = ()
    """The model's outputs on fixed patterns, by which it is known again. Version 1 has none."""


class Mapper(nn.Module):
    """A ResNet under a feature pyramid, whose three levels edit the coarse, middle and fine styles.

    Offsets are combinations of the ways in which the training tiles' styles vary, each in its own standard deviations.
    That keeps an edit among real differences between tiles, and away from patterns that merely fool one model.
    """

    basis: Tensor

    def __init__(self, spec: MapperSpec) -> None:
        super().__init__()
        self.spec, width = spec, spec.widths[1]
        self.backwards = False
        """Whether it learned from the probability of the class that is now the low one."""
        self.trunk = ResNet(BasicBlock, spec.blocks, num_classes=0, in_chans=4, channels=spec.widths)  # type: ignore[arg-type]
        subsample_first(self.trunk)
        self.laterals = nn.ModuleList(nn.Conv2d(channels, width, 1) for channels in spec.widths[:0:-1])
        self.smoothers = nn.ModuleList(nn.Conv2d(width, width, 3, padding=1) for _ in range(LEVELS))
        # Tiles differ little beside what they share, and without this the heads would learn one offset for all.
        self.norms = nn.ModuleList(nn.BatchNorm1d(width, affine=False) for _ in range(LEVELS))
        self.heads = nn.ModuleList(at_zero(nn.Linear(width, 1 + spec.style_dim)) for _ in range(LEVELS))
        self.shared = nn.Parameter(torch.zeros(LEVELS, spec.style_dim))
        self.register_buffer("basis", torch.zeros(spec.style_dim, spec.style_dim))
        self.eval()

    def forward(self, images: Tensor, signal: Tensor) -> Tensor:
        """[n, 3, h, w] in [-1, 1] and the wanted call [n], +1 or -1, to offsets [n, slots, style_dim]."""
        signal = -signal if self.backwards else signal
        small = functional.adaptive_avg_pool2d(images.clamp(-1, 1), self.spec.input_px)
        # Twice the image is about the scale that the trunk was pretrained on.
        x = torch.cat([2 * small, signal[:, None, None, None].expand_as(small[:, :1])], dim=1)
        stages = self.trunk.forward_intermediates(x, indices=LEVELS, intermediates_only=True)
        pooled, above = [], None
        for stage, lateral, smoother in zip(reversed(stages), self.laterals, self.smoothers, strict=True):
            maps = lateral(stage)
            above = maps if above is None else maps + functional.interpolate(above, maps.shape[-1])
            pooled.append(functional.leaky_relu(smoother(above)).float().mean((2, 3)))
        with torch.autocast(images.device.type, enabled=False):
            levels = [head(norm(x)) for head, norm, x in zip(self.heads, self.norms, pooled, strict=True)]
            gain, detail = torch.stack(levels, dim=1).tensor_split([1], dim=2)
            edits = (1 + gain / 2) * self.shared + detail / math.sqrt(self.spec.style_dim)
            slots = torch.arange(self.spec.slots, device=images.device) * LEVELS // self.spec.slots
            return signal[:, None, None] * (edits @ self.basis)[:, slots]

    def call(self, outputs: Tensor) -> Tensor:
        """+1 or -1, for the outputs of the model that it was trained against."""
        return torch.where(outputs > self.spec.threshold, 1.0, -1.0)


def generator_digest(pack: Pack) -> str:
    return file_digest(pack.folder / GENERATOR_FOLDER / GENERATOR_WEIGHTS)


def save_mapper(mapper: Mapper, folder: Path) -> None:
    write_tensors(mapper.state_dict(), folder / WEIGHTS_FILE)
    mapper.spec.write(folder / SPEC_FILE)


def load_mapper(folder: Path | str, pack: Pack) -> Mapper:
    """From its own folder or the results of `train mapper`; frozen, on the pack's device."""
    own = own_folder(folder, MAPPER_FOLDER, SPEC_FILE, "train mapper")
    spec = MapperSpec.read(own / SPEC_FILE)
    if spec.generator_digest != generator_digest(pack):
        raise InputError(
            f"the mapper in {folder} edits the generator of {spec.pack} (digest {spec.generator_digest[:12]}), and "
            f"{pack.name} has another ({generator_digest(pack)[:12]}); give that pack, or train a mapper for this one"
        )
    with torch.device("meta"):
        mapper = Mapper(spec)
    return with_stored_weights(mapper, own / WEIGHTS_FILE).to(pack.device, torch.float32)
