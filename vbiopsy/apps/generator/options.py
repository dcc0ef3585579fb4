"""The options of `vbiopsy train generator`."""

from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import model_validator

from vbiopsy.core.option import Option
from vbiopsy.gan.settings import DEFAULT_EXTRACTOR, GeneratorTraining, TileGeometry
from vbiopsy.inputs.options import Roi
from vbiopsy.runs.options import Device, Options, Out, Seed


class GivenTraining(GeneratorTraining):
    @model_validator(mode="after")
    def _all_are_used(self) -> Self:
        """This is checked only once the recipe is known, which may depend on the pack."""
        return self


class TrainGeneratorOptions(Options):
    """Train or fine-tune a generator.

    It is written as the pack DIR/pack, and DIR/progress/index.html shows how it goes. Repeat the command to resume.

    \b
    For several GPUs:
    torchrun --nproc-per-node gpu --no-python vbiopsy train generator ...
    """

    COMMAND = "train generator"
    SECTIONS = ("histology", "executor")

    tiles: Annotated[Path, Option("INPUT", argument=True, table="of files")]
    """A folder of slides, H&E images or TFRecords; a slide; or a cohort table."""
    out: Out
    pack: Annotated[Path | str | None, Option("P")] = None
    """A pack to fine-tune. It keeps its feature space and scorers."""
    extractor: Annotated[str | None, Option("NAME", default=DEFAULT_EXTRACTOR)] = None
    """A published extractor, or timm:<model>; timm:<model>@6 stops a transformer after 6 blocks. The setting
    histology.extractor_weights names a local file of its weights."""
    geometry: TileGeometry
    roi: Roi = None
    training: GivenTraining
    critic_weights: Annotated[Path | None, Option("FILE")] = None
    """A local copy of timm's resnet18.a1_in1k, for the fast and sketch recipes."""
    seed: Seed
    device: Device

    def present(self, result: Any) -> None:
        if result.rank == 0:
            super().present(result)
