"""`vbiopsy models`."""

from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer, echo, secho

from vbiopsy.cli import options

if TYPE_CHECKING:
    from vbiopsy.apps.models.commands import PackDescription

SCORES_SHOWN = 12

app = Typer(help="List, show, pull or import packs.", no_args_is_help=True)

Weights = Annotated[Path | None, Option(metavar="FILE", help="The extractor's weights, instead of downloading them.")]
Check = Annotated[bool, Option(help="Load the extractor, and check the pack by a round trip.")]


@app.command("list")
def list_packs() -> None:
    """List the bundled, installed and published packs."""
    from vbiopsy.apps.models.commands import list_packs

    rows = [("name", "state", "scores", "extractor")]
    rows += [(p.name, p.state, "" if p.n_scores is None else str(p.n_scores), p.extractor) for p in list_packs()]
    width = max(len(row[0]) for row in rows)
    for name, state, scores, extractor in rows:
        echo(f"{name:{width}}  {state:13}  {scores:>6}  {extractor}")
    echo("\nInstall a published pack with `vbiopsy models pull NAME`.")


@app.command()
def show(
    pack: Annotated[str, Argument(metavar="P", help="A pack's name or folder.")],
    all_scores: Annotated[
        bool, Option("--all-scores", help=f"List every score, not the first {SCORES_SHOWN}.")
    ] = False,
) -> None:
    """Show a pack's feature space, licence and scores."""
    from vbiopsy.apps.models.commands import describe_pack

    _show(describe_pack(pack), all_scores)


@app.command()
def pull(
    name: Annotated[str, Argument(metavar="NAME", help="histoxgan-ctranspath, -retccl, -uni, -uni2 or -hoptimus0.")],
    archive: Annotated[
        Path | None, Option(metavar="PATH", help="The archive, or its unpacked folder, if you have downloaded it.")
    ] = None,
    scorers: Annotated[bool, Option(help="Take the scorers too, where there are any.")] = True,
    extractor_weights: Weights = None,
    check: Check = True,
    config: options.ConfigFile = None,
    device: options.Device = None,
) -> None:
    """Download a published pack from Zenodo and convert it, once."""
    from vbiopsy.apps.models.commands import pull_pack

    _show(
        pull_pack(
            name,
            archive=archive,
            scorers=scorers,
            extractor_weights=extractor_weights,
            check=check,
            config=config,
            device=device,
        )
    )


@app.command("import")
def import_pack(
    snapshot: Annotated[Path, Argument(metavar="SNAPSHOT", help="The generator's snapshot.pkl. None of it is run.")],
    extractor: Annotated[str, Option(metavar="NAME", help="ctranspath, retccl, uni, uni2, hoptimus0 or timm:<model>.")],
    out: Annotated[Path, Option(metavar="PACK", help="A new folder for the pack.")],
    scorers: Annotated[Path | None, Option(metavar="DIR", help="Folder of Slideflow attention-MIL models.")] = None,
    extractor_weights: Weights = None,
    fit: Annotated[
        str | None,
        Option(metavar="crop|resize", help="How a tile is fitted to the extractor.", show_default="by the round trip"),
    ] = None,
    tile_um: Annotated[float | None, Option(help="A tile's side in µm.", show_default="400")] = None,
    input_px: Annotated[
        int | None, Option(help="Side of the extractor's input.", show_default="as published; 224 for timm")
    ] = None,
    check: Check = True,
    config: options.ConfigFile = None,
    device: options.Device = None,
) -> None:
    """Convert a StyleGAN2 snapshot and Slideflow models into a pack."""
    from vbiopsy.apps.models.commands import import_pack

    _show(
        import_pack(
            snapshot,
            extractor=extractor,
            out=out,
            scorers=scorers,
            extractor_weights=extractor_weights,
            fit=fit,  # type: ignore[arg-type]
            tile_um=tile_um,
            input_px=input_px,
            check=check,
            config=config,
            device=device,
        )
    )


def _show(pack: "PackDescription", all_scores: bool = False) -> None:
    manifest, space = pack.manifest, pack.manifest.space
    facts = {
        "pack": manifest.name + " (for demonstration only)" * manifest.demonstration,
        "about": manifest.description,
        "folder": pack.folder,
        "digest": pack.digest,
        "extractor": f"{space.extractor}, {space.feature_dim} features",
        "weights": space.weights_digest or "not recorded",
        "tiles": f"{space.tile_um:g} µm, {space.tile_px} px, {space.fit} to {space.input_px}",
        "normalizer": space.stain,
        "round trip": manifest.round_trip and manifest.round_trip.describe(space.fit),
        "licence": manifest.licence,
        "model card": pack.card,
        "scores": str(len(pack.scores)),
    }
    for name, fact in facts.items():
        if fact:
            echo(f"{name + ':':12}{fact}")
    for name, meaning in islice(pack.details.items(), None if all_scores else SCORES_SHOWN):
        echo(f"  {name}: {meaning}")
    if not all_scores and len(pack.scores) > SCORES_SHOWN:
        echo(f"  and {len(pack.scores) - SCORES_SHOWN} more (`vbiopsy models show P --all-scores`)")
    for note in pack.notes:
        secho(note, err=True, fg="yellow")
