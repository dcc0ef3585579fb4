"""A vision transformer cut off early. Its middle blocks describe tissue as well as its last, in less time."""

import torch
from torch import Tensor, nn

from vbiopsy.core.errors import InputError


class EarlyTokens(nn.Module):
    """The class token after the first `blocks` blocks, followed by the mean of the patch tokens."""

    def __init__(self, model: nn.Module, blocks: int) -> None:
        from timm.models import VisionTransformer

        super().__init__()
        if not isinstance(model, VisionTransformer) or model.cls_token is None:
            raise InputError(f"@{blocks} needs a vision transformer with a class token; leave it out for this model")
        if not 1 <= blocks <= len(model.blocks):
            raise InputError(f"the model has {len(model.blocks)} blocks, not {blocks}; give a number from 1 to that")
        model.blocks = model.blocks[:blocks]
        self.model = model

    def forward(self, images: Tensor) -> Tensor:
        return class_and_mean(self.model.forward_features(images), self.model.num_prefix_tokens)


def class_and_mean(tokens: Tensor, prefix_tokens: int) -> Tensor:
    tokens = tokens.float()
    return torch.cat([tokens[:, 0], tokens[:, prefix_tokens:].mean(1)], dim=1)
