"""Simulated breast DCE-MRI with known tumor masks."""

from vbiopsy.simulate.mri.lesions import TumorTraits
from vbiopsy.simulate.mri.studies import simulate_study, simulate_varied_study

__all__ = ["TumorTraits", "simulate_study", "simulate_varied_study"]
