"""The extractors of the published generators: architecture, weights, preprocessing and licence."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from torch import Tensor, nn

from vbiopsy.core.errors import InputError
from vbiopsy.core.space import FeatureSpace

IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
PUBLISHED_TILE_UM = 400
PUBLISHED_TILE_PX = 512


def _create(model: str, **shape: Any) -> Any:
    import timm

    return timm.create_model(model, num_classes=0, **shape)


def _ctranspath() -> nn.Module:
    network = _create("swin_tiny_patch4_window7_224")
    stem: list[nn.Module] = []
    for before, after in (3, 12), (12, 24):
        stem += [nn.Conv2d(before, after, 3, stride=2, padding=1, bias=False), nn.BatchNorm2d(after), nn.ReLU()]
    network.patch_embed.proj = nn.Sequential(*stem, nn.Conv2d(24, 96, 1))
    return network


def _merging_starts_a_stage(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """CTransPath ends each stage with patch merging; timm begins the next one with it."""
    merging = re.compile(r"^layers\.(\d)\.downsample")
    return {merging.sub(lambda stage: f"layers.{int(stage[1]) + 1}.downsample", k): v for k, v in tensors.items()}


def _vit(model: str, **shape: Any) -> Callable[[], nn.Module]:
    # Initializing a billion parameters that are about to be replaced would take longer than loading them.
    return lambda: _create(model, img_size=224, init_values=1e-5, weight_init="skip", **shape)


def _uni2() -> nn.Module:
    from timm.layers import SwiGLUPacked

    return _vit(
        "vit_giant_patch14_224",
        depth=24,
        num_heads=24,
        embed_dim=1536,
        mlp_ratio=5.33334,
        mlp_layer=SwiGLUPacked,
        act_layer=nn.SiLU,
        reg_tokens=8,
        no_embed_class=True,
    )()


@dataclass(frozen=True)
class PublishedExtractor:
    build: Callable[[], nn.Module]
    feature_dim: int
    repository: str
    licence: str
    filename: str = "pytorch_model.bin"
    input_px: int = 224
    mean: tuple[float, ...] = IMAGENET_MEAN
    std: tuple[float, ...] = IMAGENET_STD
    rename: Callable[[dict[str, Tensor]], dict[str, Tensor]] = dict


_ACADEMIC = "GPL-3.0, for non-commercial academic use"

PUBLISHED = {
    "ctranspath": PublishedExtractor(
        _ctranspath, 768, "jamesdolezal/CTransPath", _ACADEMIC, "ctranspath.pth", rename=_merging_starts_a_stage
    ),
    "retccl": PublishedExtractor(
        lambda: _create("resnet50"),
        2048,
        "jamesdolezal/RetCCL",
        _ACADEMIC,
        "retccl.pth",
        input_px=256,
    ),
    "uni": PublishedExtractor(_vit("vit_large_patch16_224"), 1024, "MahmoodLab/UNI", "CC-BY-NC-ND-4.0"),
    "uni2": PublishedExtractor(
        _uni2,
        1536,
        "MahmoodLab/UNI2-h",
        "CC-BY-NC-ND-4.0",
    ),
    "hoptimus0": PublishedExtractor(
        _vit("vit_giant_patch14_reg4_dinov2"),
        1536,
        "bioptimus/H-optimus-0",
        "Apache-2.0",
        mean=(0.707223, 0.578729, 0.703617),
        std=(0.211883, 0.230117, 0.177517),
    ),
}


def find_published(name: str) -> PublishedExtractor:
    if name not in PUBLISHED:
        raise InputError(f"there is no extractor named {name!r}; use {', '.join(PUBLISHED)} or timm:<model>")
    return PUBLISHED[name]


def published_space(name: str, fit: Literal["crop", "resize"] = "crop") -> FeatureSpace:
    """The space in which HistoXGAN uses this extractor. `UNI2` and `H-optimus-0` may be spelt as their authors do."""
    name = re.sub(r"[-_ ]", "", name.lower())
    published = find_published(name)
    return FeatureSpace(
        extractor=name,
        feature_dim=published.feature_dim,
        tile_um=PUBLISHED_TILE_UM,
        tile_px=PUBLISHED_TILE_PX,
        input_px=published.input_px,
        fit=fit,
    )
