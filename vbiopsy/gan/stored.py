"""A generator's folder: its architecture and its weights."""

from pathlib import Path

import torch
from torch import Tensor

from vbiopsy.core.errors import InputError
from vbiopsy.gan.architecture import Architecture
from vbiopsy.gan.generator import Generator
from vbiopsy.gan.layers import StyledConv
from vbiopsy.gan.sketching.generator import SketchingGenerator
from vbiopsy.gan.tile_generator import TileGenerator
from vbiopsy.learn.seeding import seeded
from vbiopsy.learn.weights import read_tensors, write_tensors

ARCHITECTURE_FILE = "generator.json"
WEIGHTS_FILE = "generator.safetensors"


def save_generator(generator: TileGenerator, folder: Path) -> None:
    generator.architecture.write(folder / ARCHITECTURE_FILE)
    write_tensors({name: _compact(value) for name, value in generator.state_dict().items()}, folder / WEIGHTS_FILE)


def _compact(tensor: Tensor) -> Tensor:
    """In 16 bits if that loses nothing, as for weights that were rounded to be shipped."""
    exact = tensor.dtype == torch.float32 and torch.equal(tensor.half().float(), tensor)
    return tensor.half() if exact else tensor


def load_generator(folder: Path) -> TileGenerator:
    """The generator in `folder`, frozen and on the CPU."""
    architecture = Architecture.read(folder / ARCHITECTURE_FILE)
    try:
        return with_weights(architecture, read_tensors(folder / WEIGHTS_FILE))
    except RuntimeError as error:
        raise InputError(
            f"{folder / WEIGHTS_FILE} is not the weights of this generator ({error}); copy or make the pack again"
        ) from error


def with_weights(architecture: Architecture, weights: dict[str, Tensor]) -> TileGenerator:
    """A frozen generator that holds these tensors. The global random state is left as it was."""
    kind = SketchingGenerator if architecture.sketch_steps else Generator
    # The meta device allocates nothing, but loads torch's compiler, which takes longer than building a small network.
    with seeded() if _is_small(architecture) else torch.device("meta"):
        generator = kind(**architecture.model_dump())
    widened = {name: value.float() if value.dtype == torch.float16 else value for name, value in weights.items()}
    generator.load_state_dict(widened, assign=True)
    for layer in generator.modules():
        if isinstance(layer, StyledConv | SketchingGenerator):
            layer.arrange()
    return generator.requires_grad_(False).eval()


def _is_small(architecture: Architecture) -> bool:
    widest = max(architecture.resolution, architecture.style_dim, *architecture.channels)
    return widest <= 256 and architecture.feature_dim <= 2048
