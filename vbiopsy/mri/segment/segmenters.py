"""The one interface behind which every kind of segmenter stands."""

from typing import Protocol

import numpy as np
import torch

from vbiopsy.learn.weights import read_tensors
from vbiopsy.mri.segment.folders import BUNDLED, MANIFEST, WEIGHTS, find_segmenter
from vbiopsy.mri.segment.ftv import FunctionalTumorVolume
from vbiopsy.mri.segment.manifest import NetworkManifest
from vbiopsy.mri.segment.network_segmenter import NetworkSegmenter
from vbiopsy.mri.segment.settings import SegmentationSettings
from vbiopsy.mri.study import Study


class Segmenter(Protocol):
    def detect(self, study: Study, box: np.ndarray | None, side: np.ndarray | None = None) -> np.ndarray:
        """On the study's grid: zero outside lesions, and inside them the confidence, up to 1.

        `box` is where the user says to look, and so is `side`, along the last axis. What is found outside them is
        removed later.
        """


def load_segmenter(settings: SegmentationSettings, device: torch.device | str = "cpu") -> Segmenter:
    """MONAI is imported only for a folder of the user's, whose weights it checks or runs."""
    files, device = find_segmenter(settings.segmenter), torch.device(device)
    match files.kind:
        case "network" if settings.segmenter == "bundled":
            return NetworkSegmenter(NetworkManifest.read(BUNDLED / MANIFEST), read_tensors(BUNDLED / WEIGHTS), device)
        case "network":
            from vbiopsy.mri.segment.network import load_network, weights_of

            network = load_network(files.configs[0].parent)
            return NetworkSegmenter(network.manifest, weights_of(network), device)
        case "bundle":
            from vbiopsy.mri.segment.bundle import load_bundle

            return load_bundle(files, settings, device)
        case "nnunet":
            from vbiopsy.mri.segment.nnunet import load_nnunet

            return load_nnunet(files, settings, device)
        case "ftv":
            return FunctionalTumorVolume(settings)
