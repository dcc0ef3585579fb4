"""Similar cases from a search index."""

import io
from dataclasses import dataclass, replace
from pathlib import Path

from vbiopsy.apps.explorer.confined import inside
from vbiopsy.apps.explorer.framing import Frame, Framing
from vbiopsy.apps.explorer.pictures import Shown
from vbiopsy.apps.search.index.catalog import Catalog, Filter, Source
from vbiopsy.apps.search.index.search import Hit, Searcher, SearchResult
from vbiopsy.report.page import data_uri

N_HITS = 12


@dataclass(frozen=True)
class Case:
    row: int
    similarity: float
    picture: Shown
    """Its `uri` is empty for a tile that came from a bag."""
    facts: list[str]


@dataclass(frozen=True)
class SimilarCases:
    query: Shown
    magnification: str
    votes: list[str]
    markers: list[str]
    cases: list[Case]
    choices: dict[str, tuple[str, ...]]
    """What the cases can be filtered by."""
    frame: Frame | None = None


class CaseFinder:
    def __init__(self, folder: Path, device: str, weights: Path | None) -> None:
        self._searcher = Searcher(inside(folder), device, weights)
        self._index = self._searcher.index
        _ = self._searcher.extractor  # an error comes in the terminal, and not at the first photograph

    @property
    def about(self) -> str:
        tile_um = self._index.space.tile_um
        return f"A square of it is compared with {len(self._index):,} tiles, each {tile_um:g} µm wide."

    def like_image(self, content: bytes, framing: Framing, where: Filter) -> SimilarCases:
        tile_um = self._index.space.tile_um
        photo = framing.cut(content, tile_um)
        square_mpp = tile_um / len(photo.square) if framing.mpp else None
        found = self._searcher.search(photo.square, N_HITS, where, mpp=square_mpp)
        return replace(self._shown(Shown.given(photo, "Your image"), found), frame=Frame.of(photo))

    def like_row(self, row: int, where: Filter) -> SimilarCases:
        found = self._searcher.search_row(row, N_HITS, where)
        catalog = self._index.catalog
        source = catalog.source(catalog.source_of_row[row])
        label = f"{source.name}; {_left_out(source, catalog)}"
        return self._shown(self._picture(row, label, source.synthetic), found)

    def _shown(self, query: Shown, found: SearchResult) -> SimilarCases:
        return SimilarCases(
            query=query,
            magnification=f"{found.magnification or ''} {found.caution}".strip(),
            votes=[str(vote) for vote in found.votes],
            markers=[str(marker) for marker in found.markers],
            cases=[self._case(hit) for hit in found.hits],
            choices=self._index.catalog.choices,
        )

    def _case(self, hit: Hit) -> Case:
        patient = {"patient": hit.patient} if hit.patient not in ("", hit.name) else {}
        classes = {name: value for name, value in hit.labels.items() if name in self._index.catalog.choices}
        facts = [f"{name}: {value}" for name, value in (patient | classes).items()]
        return Case(hit.row, hit.similarity, self._picture(hit.row, hit.name, hit.synthetic), facts)

    def _picture(self, row: int, label: str, synthetic: bool) -> Shown:
        content = self._index.picture(row)
        return Shown(data_uri("webp", io.BytesIO(content)) if content else "", label, synthetic)


def _left_out(source: Source, catalog: Catalog) -> str:
    """A slide or a file that stands in for its patient says nothing of that patient's other slides."""
    if source.patient in ("", source.name, source.slide):
        return "it is left out with its slide, but other cases may be the same patient's"
    if "" in catalog.sources.patient:
        return "its own patient is left out, but for images whose patient the index does not know"
    return "its own patient is left out"
