"""`vbiopsy search layers`: which layer's textures order images as people do."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from vbiopsy.apps.search.index.evaluation import rank_agreement
from vbiopsy.apps.search.index.layers import layer_textures
from vbiopsy.apps.search.options import LayersOptions
from vbiopsy.apps.search.report.precision import layers_section
from vbiopsy.core.device import pick_device
from vbiopsy.core.errors import InputError, some_of
from vbiopsy.core.progress import track
from vbiopsy.core.tables import find_column, numbers, read_table
from vbiopsy.histology.inputs import HistologyFiles
from vbiopsy.histology.settings import DEFAULT_TEXTURES
from vbiopsy.histology.tiles import read_tile
from vbiopsy.inputs.labels import has_column
from vbiopsy.inputs.tile_collection import find_images
from vbiopsy.runs.command import command
from vbiopsy.runs.results import Result, Results
from vbiopsy.stats import bootstrap

COLUMNS = ("query", "image", "rank")


@dataclass(frozen=True, eq=False)
class LayerChoice(Result):
    best: str
    """As `--extractor` takes it."""
    table: pd.DataFrame
    """`extractor, agreement, ci_low, ci_high`, in the networks' order."""


@command
def search_layers(options: LayersOptions) -> LayerChoice:
    backbones = options.backbones or (DEFAULT_TEXTURES,)
    if len(backbones) > 1 and (options.layers or options.weights):
        raise InputError("--layer and --weights belong to one network; give one --backbone with them")
    ranked, files = _read_rankings(options.rankings, find_images(options.tiles, options.out))
    images = [read_tile(file, options.tile_px) for file in files]
    rows = []
    with Results(options, "layers.csv", has_statuses=False) as folder:
        for backbone in track(backbones, "Networks"):
            views = layer_textures(backbone, images, options.layers, options.weights, pick_device(options.device))
            for name, (upright, turned) in views.items():
                agreement = bootstrap.mean(rank_agreement(upright, turned, ranked).to_numpy(), options.seed)
                rows.append((name, agreement.value, agreement.low, agreement.high))
        table = pd.DataFrame(rows, columns=["extractor", "agreement", "ci_low", "ci_high"])
        best = table.loc[table["agreement"].idxmax()]
        headline = (
            f"{best['extractor']} agrees best with the rankings: mean Spearman correlation {best['agreement']:.2f} "
            f"over {ranked['query'].nunique()} queries."
        )
        folder.write_table("layers.csv", table)
        folder.settle(backbones=backbones)
        folder.finish("Choice of layer", [layers_section(table, headline)])
    return LayerChoice(folder.path, headline, (), best["extractor"], table)


def _read_rankings(path: Path, found: HistologyFiles) -> tuple[pd.DataFrame, list[Path]]:
    """The rankings, with positions in the list of files in place of names."""
    table = read_table(path, COLUMNS)
    query, image, rank = (table[find_column(table, name)] for name in COLUMNS)
    rater = table[find_column(table, "rater")].fillna("") if has_column(table, "rater") else ""
    ranked = pd.DataFrame({"query": query, "image": image, "rank": numbers(rank), "rater": rater})
    gaps = ranked.index[ranked.isna().any(axis=1)]
    if len(gaps):
        raise InputError(f"{path}: row {some_of(gaps)} lacks a query, image or rank; fill it in or remove it")
    by_name: dict[str, Path] = {}
    for name, file in found.by_name.items():
        aliases = [file.relative_to(found.root).as_posix(), *([file.name, name] if name == file.stem else [])]
        by_name |= {alias.casefold(): file for alias in aliases}
    names = pd.Series(np.concatenate([query, image]))
    files = names.str.replace("\\", "/").str.casefold().map(by_name)
    if files.isna().any():
        raise InputError(f"{found.root} has no image named {some_of(names[files.isna()].unique(), 3)}; check {path}")
    positions, used = pd.factorize(files)
    ranked["query"], ranked["image"] = positions.reshape(2, -1)
    twice = ranked.index[ranked.duplicated(["query", "image", "rater"])]
    if len(twice):
        raise InputError(f"{path}: row {some_of(twice)} ranks an image again; name who ranked it in a column `rater`")
    if not (ranked.groupby(["query", "rater"])["rank"].nunique() > 1).any():
        raise InputError(f"{path} gives no query two images of different rank; rank two or more for each")
    return ranked, list(used)
