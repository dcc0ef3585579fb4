"""What an index holds, and the hits of its queries."""

import io
from collections.abc import Sequence

import numpy as np
import pandas as pd

from vbiopsy.apps.search.index.index import Index
from vbiopsy.apps.search.index.search import SearchResult
from vbiopsy.core.errors import some_of
from vbiopsy.report.page import Block, Card, Cards, Picture, Section, Table, Text, data_uri
from vbiopsy.report.words import counted

MOST_QUERY_CARDS = 100
MOST_HIT_PICTURES = 20
MOST_LINES = 6
SAMPLE_PICTURES = 8
MOST_SAMPLE_CARDS = 12
PICTURE_PX = 104


def stored_picture(webp: bytes, label: str) -> Picture:
    return Picture(data_uri("webp", io.BytesIO(webp)), label)


def contents_section(index: Index, *, pictures: bool = True) -> Section:
    space = index.space
    catalog = index.catalog
    sources = catalog.sources
    patients = len(set(sources.patient) - {""})
    owners = counted(len(set(sources.slide)), "slide") + (f" and {counted(patients, 'patient')}" if patients else "")
    text = (
        f"{counted(len(index), 'tile')} of {owners}, each {space.tile_um:g} µm and {space.tile_px} px wide, "
        f"as {space.feature_dim:,} features of {space.extractor}."
    )
    if "" in sources.patient:
        text += f" Nothing says whose {sources.patient.count(''):,} images are, so each counts as a slide of its own."
    if any(sources.synthetic):
        text += f" {sum(sources.synthetic):,} images are marked as drawn by a generator."
    blocks: list[Block] = [Text(text)]
    if catalog.choices:
        labels = pd.DataFrame(
            {"label": catalog.choices.keys(), "values": [some_of(v, 12) for v in catalog.choices.values()]}
        )
        blocks.append(Table(labels, "Labels that hits are summarized by. Any column can serve as a filter."))
    cards = _sample_cards(index) if pictures else []
    if cards:
        blocks.append(Cards(cards, PICTURE_PX))
    return Section("The index", blocks)


def _sample_cards(index: Index) -> list[Card]:
    column = next(iter(index.catalog.choices), None)
    values = index.catalog.values(column) if column else np.full(len(index), "Some tiles")
    cards = []
    for value in sorted(set(values) - {""})[:MOST_SAMPLE_CARDS]:
        rows = np.random.default_rng(0).permutation(np.flatnonzero(values == value))
        sample = [
            (index.picture(row), index.catalog.source(index.catalog.source_of_row[row]))
            for row in rows[:SAMPLE_PICTURES].tolist()
        ]
        shown = [stored_picture(webp, _marked(one.slide, one.synthetic)) for webp, one in sample if webp]
        if shown:
            cards.append(Card(f"{value} ({counted(len(rows), 'tile')})", shown))
    return cards


def query_card(name: str, square: np.ndarray, result: SearchResult, index: Index) -> Card:
    pictures = [Picture.of(square, "Query", 160)]
    column = next(iter(index.catalog.choices), "")
    for hit in result.hits[:MOST_HIT_PICTURES]:
        webp = index.picture(hit.row)
        if webp:
            parts = f"{hit.similarity:.3f}", hit.labels.get(column), _marked(hit.slide, hit.synthetic)
            pictures.append(stored_picture(webp, " · ".join(filter(None, parts))))
    scale = result.magnification
    markers = sorted(result.markers, key=lambda call: (not call.called, -call.auroc))
    lines = [" ".join(map(str, result.votes[:MOST_LINES])), *map(str, markers[:MOST_LINES])]
    lines += [str(scale)] if scale and scale.matches else []
    warning = f"{scale} {result.caution}" if scale and not scale.matches else result.caution
    return Card(name, pictures, [line for line in lines if line], warning.strip())


def hits_section(cards: Sequence[Card], hits: pd.DataFrame, one_a_slide: bool) -> Section:
    per_slide = "Each slide gives only its best tile. " if one_a_slide else ""
    text = (
        "Similarity is the cosine of the features, with the query upright or turned by 90°, whichever is larger. "
        f"{per_slide}Tiles that look alike need not share a diagnosis."
    )
    known = hits.dropna(axis=1, how="all").drop(columns=[] if hits["synthetic"].any() else "synthetic")
    return Section(
        "Hits", [Text(text), Cards(cards, PICTURE_PX), Table(known.iloc[:, :12], "All hits are in hits.csv.", shown=5)]
    )


def _marked(text: str, synthetic: bool) -> str:
    return f"{text} (synthetic)" if synthetic else text
