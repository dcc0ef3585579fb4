"""`vbiopsy search markers`: an index takes a screen's models, and then predicts their markers for every query."""

from vbiopsy.apps.screening.markers import MARKERS_FILE, Markers
from vbiopsy.apps.search.index.manifest import read_manifest
from vbiopsy.apps.search.options import MarkersOptions
from vbiopsy.core.errors import InputError
from vbiopsy.core.tables import column_key
from vbiopsy.runs.command import command
from vbiopsy.runs.results import Result


@command
def search_markers(options: MarkersOptions) -> Result:
    screen, index = options.screen, options.index
    manifest = read_manifest(index)
    markers = Markers.read(screen / MARKERS_FILE if screen.is_dir() else screen)
    markers.require_space(manifest.space)
    if not markers.markers:
        raise InputError(f"the screen in {screen} found no marker, so there is nothing to predict")
    if (index / MARKERS_FILE).exists():
        Markers.read(index / MARKERS_FILE)  # a file of the user's own is refused, not replaced
    markers.write(index / MARKERS_FILE)
    headline = f"Queries of {index} now predict the markers that the screen found ({len(markers.markers):,})."
    if markers.cohort_column and column_key(markers.cohort_column) not in map(column_key, manifest.labels):
        headline += f" The index has no label {markers.cohort_column}, so every cohort's markers will be shown."
    return Result(index, headline, ())
