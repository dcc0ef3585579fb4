"""All that the networks which mark tumors are shown of one study."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor

from vbiopsy.mri.grid import Window
from vbiopsy.mri.segment.anatomy import Anatomy
from vbiopsy.mri.segment.background import Background, channels_in_context
from vbiopsy.mri.segment.inputs import Phases, channels


@dataclass(frozen=True, eq=False)
class Scene:
    phases: Phases
    anatomy: Anatomy
    background: Background | None
    """None for a network that is shown the phases alone."""

    def maps(self, window: Window) -> np.ndarray:
        return self.anatomy.beside(self.phases.coarse, window)

    def channels_of(self, device: torch.device) -> Callable[[Tensor], Tensor]:
        """What turns a batch of maps into channels."""
        if self.background is None:
            return channels
        signals, spread = torch.tensor(self.background.signals[:3]), torch.tensor(self.background.spread)
        return partial(channels_in_context, signals=signals.to(device)[None], spread=spread.to(device)[None])
