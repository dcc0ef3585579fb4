"""The options of `vbiopsy models`."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from vbiopsy.apps.models import cli
from vbiopsy.core.option import Option
from vbiopsy.packs.manifest import Fit
from vbiopsy.packs.published import PUBLISHED
from vbiopsy.runs.options import Device, Options

Weights = Annotated[Path | None, Option("FILE", sets="histology.extractor_weights")]
Check = Annotated[bool, Option(help="Load the extractor, which may download it, and check the pack by a round trip.")]


class ListOptions(Options):
    """List the bundled, installed and published packs."""

    COMMAND = "models list"
    FUNCTION = "list_packs"
    SECTIONS = ()

    def present(self, result: Any) -> None:
        cli.show_packs(result)


class ShowOptions(Options):
    """Show a pack's feature space, licence and scores."""

    COMMAND = "models show"
    FUNCTION = "describe_pack"
    SECTIONS = ()

    pack: Annotated[Path | str | None, Option("P", argument=True)] = None
    """A pack's name or folder. Without one, the default pack is shown."""
    all_scores: bool = False
    """Print every score, not only the first few. The result in Python always has them all."""

    def present(self, result: Any) -> None:
        cli.show_pack(result, all_scores=self.all_scores)


class PullOptions(Options):
    """Download a published pack from Zenodo and convert it, once."""

    COMMAND = "models pull"
    FUNCTION = "pull_pack"
    SECTIONS = ()

    name: Annotated[str, Option("NAME", f"One of the published packs: {', '.join(PUBLISHED)}.", argument=True)]
    archive: Path | None = None
    """The pack's archive, or its unpacked folder, if you have already downloaded it."""
    scorers: bool = True
    """Take the published scorers too, where there are any."""
    extractor_weights: Weights
    check: Check = True
    device: Device

    def present(self, result: Any) -> None:
        cli.show_pack(result)


class ImportOptions(Options):
    """Convert a StyleGAN2 snapshot and Slideflow models into a pack."""

    COMMAND = "models import"
    FUNCTION = "import_pack"
    SECTIONS = ()

    snapshot: Annotated[Path, Option("SNAPSHOT", argument=True)]
    """The generator's snapshot.pkl. None of the code in it is run."""
    extractor: Annotated[str, Option("NAME")]
    """The extractor whose features the generator takes: ctranspath, retccl, uni, uni2, hoptimus0 or timm:<model>."""
    out: Annotated[Path, Option("PACK")]
    """A new folder for the pack."""
    scorers: Annotated[Path | None, Option("DIR")] = None
    """Every Slideflow attention-MIL model in or below this folder becomes one of the pack's scorers."""
    extractor_weights: Weights
    fit: Annotated[Fit | None, Option(default="by the round trip")] = None
    """How a tile is fitted to the extractor's input."""
    tile_um: Annotated[float | None, Option(default="as published, 400")] = Field(None, gt=0, lt=1_000_000)
    """A tile's side in µm."""
    input_px: Annotated[int | None, Option(default="as published; 224 for timm")] = Field(None, gt=0, lt=1_000_000)
    """The side of the extractor's input in pixels."""
    check: Check = True
    device: Device

    def present(self, result: Any) -> None:
        cli.show_pack(result)
