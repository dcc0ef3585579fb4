"""The one interface behind which every kind of segmenter stands."""

from typing import Protocol

import numpy as np
import torch

from vbiopsy.mri.segment.bundle import load_bundle
from vbiopsy.mri.segment.folders import find_segmenter
from vbiopsy.mri.segment.ftv import FunctionalTumorVolume
from vbiopsy.mri.segment.network import load_network
from vbiopsy.mri.segment.network_segmenter import NetworkSegmenter
from vbiopsy.mri.segment.nnunet import load_nnunet
from vbiopsy.mri.segment.settings import SegmentationSettings
from vbiopsy.mri.study import Study


class Segmenter(Protocol):
    def detect(self, study: Study, box: np.ndarray | None) -> np.ndarray:
        """On the study's grid: zero outside lesions, and inside them the confidence, up to 1.

        `box` is where the user says to look. What is found outside it is removed later.
        """


def load_segmenter(settings: SegmentationSettings, device: torch.device | str = "cpu") -> Segmenter:
    files, device = find_segmenter(settings.segmenter), torch.device(device)
    match files.kind:
        case "network":
            return NetworkSegmenter(load_network(files.configs[0].parent), device)
        case "bundle":
            return load_bundle(files, settings, device)
        case "nnunet":
            return load_nnunet(files, settings, device)
        case "ftv":
            return FunctionalTumorVolume(settings)
