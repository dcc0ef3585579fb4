"""Settings for the radiomics of a study."""

from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from vbiopsy.core.errors import InputError
from vbiopsy.core.settings import Settings
from vbiopsy.radiomics.parameters import Parameters, read_parameters
from vbiopsy.radiomics.plan import filter_reach_voxels, plan_extraction

Engine = Literal["native", "pyradiomics"]
Mesh = Literal["pyradiomics", "closed"]

# What a study decides before radiomics begins: each setting's harmless value, and the remedy for any other.
_DECIDED_BY_THE_STUDY = {
    "normalize": (False, "all phases are already scaled by one factor, and a z-score would erase the enhancement"),
    "resampledPixelSpacing": (None, "the maps are already resampled, to mri.spacing_mm"),
    "label": (1, "the regions come from the mask's label, which the cohort table chooses"),
    "resegmentShape": (False, "a region has one shape for all maps"),
}


def _default_parameters() -> Parameters:
    return {"setting": {"binCount": 64}, "imageType": {"Original": {}, "Wavelet": {}}}


class RadiomicsSettings(Settings):
    engine: Engine = "native"
    """`native`, or `pyradiomics` where that library is installed. Both give the same names and values."""
    parameters: Parameters = Field(default_factory=_default_parameters)
    """A pyradiomics parameter file, as its path or its content. It applies to every map and region."""
    mesh: Mesh = "pyradiomics"
    """The surface behind mesh features. `closed` (native engine only) is that of models from release 0.2 and before."""
    kinetics: bool | None = None
    """Add the kinetic features. Empty: yes, but not for the paper's recipe or a saved model that lacks them."""

    def margin_voxels(self, spacing_mm: float) -> int:
        """The margin that cropped maps need around the regions, for the filters not to see the crop."""
        return filter_reach_voxels(self.parameters, spacing_mm)

    @field_validator("parameters", mode="before")
    @classmethod
    def _inline_file(cls, given: object) -> Parameters:
        return read_parameters(given)

    @model_validator(mode="after")
    def _suit_a_study(self) -> Self:
        setting = self.parameters.get("setting", {})
        for name, (harmless, reason) in _DECIDED_BY_THE_STUDY.items():
            if setting.get(name, harmless) != harmless:
                raise InputError(f"{name}: {setting[name]} does not apply to a study, since {reason}; remove it")
        if self.engine == "native":
            plan_extraction(self.parameters)
        elif self.mesh == "closed":
            raise InputError(
                "the pyradiomics engine cannot make the closed mesh, on which models from release 0.2 and before "
                "were fitted; use the native engine"
            )
        return self
