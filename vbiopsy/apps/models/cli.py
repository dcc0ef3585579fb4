"""What `vbiopsy models` prints."""

from collections.abc import Sequence
from itertools import islice
from typing import TYPE_CHECKING

from typer import echo, secho

if TYPE_CHECKING:
    from vbiopsy.apps.models.commands import ListedPack, PackDescription

SCORES_SHOWN = 12


def show_packs(packs: Sequence["ListedPack"]) -> None:
    rows = [("name", "state", "scores", "extractor")]
    rows += [(p.name, p.state, "" if p.n_scores is None else str(p.n_scores), p.extractor) for p in packs]
    width = max(len(row[0]) for row in rows)
    for name, state, scores, extractor in rows:
        echo(f"{name:{width}}  {state:13}  {scores:>6}  {extractor}")
    echo("\nInstall a published pack with `vbiopsy models pull NAME`.")


def show_pack(pack: "PackDescription", *, all_scores: bool = False) -> None:
    manifest = pack.manifest
    space = manifest.space
    facts = {
        "pack": f"{manifest.name} (for demonstration only)" if manifest.demonstration else manifest.name,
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
