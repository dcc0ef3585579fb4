"""`vbiopsy search layers`: which layer's textures order images as people do."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from vbiopsy.apps.search.index.evaluation import rank_agreement
from vbiopsy.apps.search.index.layers import layer_textures
from vbiopsy.apps.search.report.precision import layers_section
from vbiopsy.core.device import pick_device
from vbiopsy.core.errors import InputError, some_of
from vbiopsy.core.progress import track
from vbiopsy.core.tables import find_column, numbers, read_table
from vbiopsy.histology.inputs import HistologyFiles
from vbiopsy.histology.settings import DEFAULT_TEXTURES, TEXTURE_TILE_PX
from vbiopsy.histology.tiles import read_tile
from vbiopsy.inputs.labelled_tiles import has_column
from vbiopsy.inputs.tile_collection import find_images
from vbiopsy.report.page import render_page
from vbiopsy.runs.config import ConfigSource, resolve_config
from vbiopsy.runs.folder import ResultsFolder
from vbiopsy.runs.invocation import command
from vbiopsy.runs.old_config import write_config
from vbiopsy.stats import bootstrap

COLUMNS = ("query", "image", "rank")


@dataclass(frozen=True)
class LayerChoice:
    folder: Path
    best: str
    """As `--extractor` takes it."""
    table: pd.DataFrame
    """`extractor, agreement, ci_low, ci_high`, in the networks' order."""
    headline: str
    failures: tuple[str, ...] = ()


@command
def search_layers(
    tiles: Path | str,
    *,
    rankings: Path | str,
    out: Path | str,
    backbones: Sequence[str] = (),
    layers: Sequence[str] = (),
    tile_px: int | None = None,
    weights: Path | str | None = None,
    config: ConfigSource = None,
    seed: int | None = None,
    device: str | None = None,
) -> LayerChoice:
    """`rankings` has a row for each query, image and rater. With no `layers`, the end of every stage is tried."""
    config = resolve_config(config, seed=seed, device=device, histology={"extractor_weights": weights})
    backbones = backbones or [DEFAULT_TEXTURES]
    if len(backbones) > 1 and (layers or config.histology.extractor_weights):
        raise InputError("--layer and --weights belong to one network; give one --backbone with them")
    ranked, files = _read_rankings(Path(rankings), find_images(tiles, out))
    images, rows = [read_tile(file, tile_px or TEXTURE_TILE_PX) for file in files], []
    with ResultsFolder(out, "search layers") as folder:
        for backbone in track(backbones, "Networks"):
            views = layer_textures(
                backbone, images, layers, config.histology.extractor_weights, pick_device(config.device)
            )
            for name, (upright, turned) in views.items():
                agreement = bootstrap.mean(rank_agreement(upright, turned, ranked).to_numpy(), config.seed)
                rows.append((name, agreement.value, agreement.low, agreement.high))
        table = pd.DataFrame(rows, columns=["extractor", "agreement", "ci_low", "ci_high"])
        best = table.loc[table["agreement"].idxmax()]
        headline = (
            f"{best['extractor']} agrees best with the rankings: mean Spearman correlation {best['agreement']:.2f} "
            f"over {ranked['query'].nunique()} queries."
        )
        folder.write_table("layers.csv", table)
        write_config(folder, config)
        folder.write_text("report.html", render_page("Choice of layer", [layers_section(table, headline)]))
    return LayerChoice(folder.path, best["extractor"], table, headline)


def _read_rankings(path: Path, found: HistologyFiles) -> tuple[pd.DataFrame, list[Path]]:
    """The rankings, with positions in the list of files in place of names."""
    table = read_table(path, COLUMNS)
    query, image, rank = (table[find_column(table, name)] for name in COLUMNS)
    rater = table[find_column(table, "rater")].fillna("") if has_column(table, "rater") else ""
    ranked = pd.DataFrame({"query": query, "image": image, "rank": numbers(rank), "rater": rater})
    if len(gaps := ranked.index[ranked.isna().any(axis=1)]):
        raise InputError(f"{path}: row {some_of(gaps)} lacks a query, image or rank; fill it in or remove it")
    by_name: dict[str, Path] = {}
    for name, file in zip(found.names, found.files, strict=True):
        aliases = [file.relative_to(found.root).as_posix(), *([file.name, name] if name == file.stem else [])]
        by_name |= {alias.casefold(): file for alias in aliases}
    names = pd.Series(np.concatenate([query, image]))
    files = names.str.replace("\\", "/").str.casefold().map(by_name)
    if files.isna().any():
        raise InputError(f"{found.root} has no image named {some_of(names[files.isna()].unique(), 3)}; check {path}")
    positions, used = pd.factorize(files)
    ranked["query"], ranked["image"] = positions.reshape(2, -1)
    if len(twice := ranked.index[ranked.duplicated(["query", "image", "rater"])]):
        raise InputError(f"{path}: row {some_of(twice)} ranks an image again; name who ranked it in a column `rater`")
    if not (ranked.groupby(["query", "rater"])["rank"].nunique() > 1).any():
        raise InputError(f"{path} gives no query two images of different rank; rank two or more for each")
    return ranked, list(used)
