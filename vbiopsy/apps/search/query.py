"""`vbiopsy search query`: the tiles of an index that are most like each image."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields

import pandas as pd

from vbiopsy.apps.screening.markers import MarkerCall
from vbiopsy.apps.search.index.search import Searcher, SearchResult, central_square
from vbiopsy.apps.search.options import QueryOptions
from vbiopsy.apps.search.report.hits import MOST_QUERY_CARDS, contents_section, hits_section, query_card
from vbiopsy.core.errors import InputError, some_of
from vbiopsy.core.progress import track
from vbiopsy.histology.tiles import read_tile
from vbiopsy.inputs.tile_collection import find_images
from vbiopsy.report.left_out import remarks_section
from vbiopsy.report.page import Card, Section
from vbiopsy.runs.command import command
from vbiopsy.runs.results import Result, Results
from vbiopsy.runs.status import Status, failures_among, status_table

HIT_COLUMNS = ["query", "rank", "similarity", "name", "slide", "patient", "x_px", "y_px", "synthetic"]


@dataclass(frozen=True, eq=False)
class QueryResult(Result):
    results: Mapping[str, SearchResult]
    """By the image's name."""
    hits: pd.DataFrame


@command
def search_query(options: QueryOptions) -> QueryResult:
    """In Python, `where` is such as {"organ": "colon", "patient!": ["7", "9"]}."""
    found = find_images(options.images, options.out)
    if found.kind != "tile":
        raise InputError(f"{options.images} holds slides, and a query is an image of one field; export it as a PNG")
    searcher = Searcher(options.index, options.device, options.config.histology.extractor_weights)
    if not searcher.allowed(options.k, options.where).any():
        raise InputError("no tile of the index passes all the filters at once; leave one out")
    _ = searcher.extractor  # a missing extractor is a fault of the command, not of every image
    results, statuses, cards = {}, [], list[Card]()
    with Results(options) as folder:
        for name, file in track(found.by_name.items(), "Searching"):
            try:
                image = read_tile(file)
                results[name] = searcher.search(
                    image, options.k, options.where, mpp=options.mpp, one_a_slide=options.one_a_slide
                )
            except InputError as error:
                statuses.append(Status(name, "failed", "search", str(error)))
                continue
            statuses.append(Status(name))
            if len(cards) < MOST_QUERY_CARDS:
                square = central_square(image, searcher.index.space, options.mpp)
                cards.append(query_card(name, square, results[name], searcher.index))
        failures = failures_among(statuses)
        if not results:
            raise InputError(f"nothing in {options.images} can be used: {some_of(failures, 1)}")
        hits = _hits_table(results)
        folder.write_table("hits.csv", hits)
        folder.write_table("queries.csv", _queries_table(results))
        if searcher.markers:
            calls = [{"query": name} | asdict(call) for name, result in results.items() for call in result.markers]
            folder.write_table(
                "markers.csv", pd.DataFrame(calls, columns=["query", *(f.name for f in fields(MarkerCall))])
            )
        sections: list[Section] = [
            hits_section(cards, hits, options.one_a_slide),
            contents_section(searcher.index, pictures=False),
            *([remarks_section(status_table(statuses), [])] if failures else []),
        ]
        folder.finish("Similar tiles", sections, statuses=statuses)
    return QueryResult(folder.path, _headline(results), failures, results, hits)


def _hits_table(results: Mapping[str, SearchResult]) -> pd.DataFrame:
    rows = []
    for query, result in results.items():
        for rank, hit in enumerate(result.hits, start=1):
            own = query, rank, hit.similarity, hit.name, hit.slide, hit.patient, *(hit.center_px or (None, None))
            labels = {f"{name} (label)" if name in HIT_COLUMNS else name: text for name, text in hit.labels.items()}
            rows.append(dict(zip(HIT_COLUMNS, (*own, hit.synthetic), strict=True)) | labels)
    return pd.DataFrame(rows)


def _queries_table(results: Mapping[str, SearchResult]) -> pd.DataFrame:
    return (
        pd.DataFrame(
            {f"vote {vote.column}": vote.value for vote in result.votes}
            | {"query": name, "field_um": result.magnification and result.magnification.field_um}
            | {"mpp": result.magnification and result.magnification.mpp}
            | {"caution": result.caution}
            for name, result in results.items()
        )
        .set_index(["query", "field_um", "mpp"])
        .reset_index()
    )


def _headline(results: Mapping[str, SearchResult]) -> str:
    if len(results) > 1:
        cautions = Counter(result.caution for result in results.values() if result.caution)
        counted = (f"For {count:,} of them: {caution}" for caution, count in cautions.items())
        return " ".join([f"Found similar tiles for {len(results):,} images.", *counted])
    (result,) = results.values()
    best = result.hits[0]
    said = filter(None, [*result.votes[:3], result.magnification, result.caution])
    return " ".join([f"The best of {len(result.hits)} hits is {best.name} ({best.similarity:.3f}).", *map(str, said)])
