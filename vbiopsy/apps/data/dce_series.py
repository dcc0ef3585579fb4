"""Which series of a study may be its DCE phases, as far as names and counts tell. Their headers settle the rest."""

import re
from collections import defaultdict
from collections.abc import Sequence
from difflib import SequenceMatcher

from vbiopsy.apps.data.index import IndexedSeries
from vbiopsy.mri.dicom import names
from vbiopsy.mri.words import words_of

_MIN_SLICES = 3
_ALIKE_NAMES = 0.6
_SEQUENCES_FOR_DCE = ("vibrant", "thrive", "ethrive")
_SIDES = {"left": "left", "lt": "left", "l": "left", "right": "right", "rt": "right", "r": "right"}
# What these collections call their reformats, maps, spin echoes and scans without fat suppression.
_NOT_DCE = re.compile(
    r"""
    derived | reformat | processed | radial | screen\ save | \bmpr\b | \bfat: | inphase: | :\ (ser|pe\d)$
    | \b(fse|tse|se|vista|stir) \b | \b(non|not|no)\ ?(fat|fs)
    """,
    re.IGNORECASE | re.VERBOSE,
)


def dynamic_series(study: Sequence[IndexedSeries]) -> list[IndexedSeries]:
    """Of the series that are named alike, those most like a dynamic study; none if no name or repeat suggests one."""
    families: dict[frozenset[str], list[IndexedSeries]] = defaultdict(list)
    for series in _possible(study):
        families[names.stem(series.description).difference(_SIDES)].append(series)
    return max(filter(_may_be_dynamic, families.values()), key=_likelihood, default=[])


def analysed_series(study: Sequence[IndexedSeries], mask: IndexedSeries) -> list[IndexedSeries]:
    """The series from which a trial made a mask, in their order; none if the mask's number names no series.

    The trials number a mask 10000 times its pre-contrast series (Philips' without the last two digits), and more.
    """
    source = mask.number // 10000
    maps = [series for series in study if series.number == 10000 * source + 1000]
    if not maps:
        return []
    n_slices = maps[0].n_files
    plausible = _possible(study)
    # The trial's map is named after its source, which vouches for that name.
    possible = [each for each in study if each in plausible or f"{each.description}: SER" == maps[0].description]
    firsts = [series for series in possible if series.number in (source, 100 * source + 1)]
    if not firsts:
        return []
    first = firsts[0]
    if first.n_files % n_slices:
        return []
    if first.n_files > n_slices:
        return [first]
    later = [each for each in possible if each.number > first.number and each.n_files % n_slices == 0]
    phases = [series for series in later if _continues(first.description, series.description)]
    return [first, *phases] if phases else []


def _possible(study: Sequence[IndexedSeries]) -> list[IndexedSeries]:
    images = [series for series in study if series.modality == "MR"]
    descriptions = [series.description for series in images]
    too_early = names.before_the_baseline({series.number: series.description for series in images})
    return [
        series
        for series in images
        if series.n_files >= _MIN_SLICES
        and series.number not in too_early
        and not names.is_philips_subtraction(series.description, descriptions)
        and not _names_something_else(series.description)
    ]


def _names_something_else(name: str) -> bool:
    if names.says_derived(name) or names.says_localizer(name) or names.says_other_contrast(name):
        return True
    return bool(_NOT_DCE.search(name.replace("_", " ")))


def _may_be_dynamic(family: Sequence[IndexedSeries]) -> bool:
    if all(names.says_after(series.description) for series in family):
        return False
    named_sequence = any(word.startswith(_SEQUENCES_FOR_DCE) for word in words_of(family[0].description))
    return len(family) > 1 or named_sequence or names.says_dynamic(family[0].description)


def _likelihood(family: Sequence[IndexedSeries]) -> tuple[bool, bool, bool, int, int]:
    """Named as dynamic; else before and after contrast, the soonest after it; else the largest."""
    dynamic = names.says_dynamic(family[0].description)
    before = any(names.says_before(series.description) for series in family)
    after = [series.number for series in family if names.says_after(series.description)]
    soonest = -min(after) if after and not dynamic else 0
    return dynamic, dynamic and before, bool(after) and not dynamic, soonest, sum(series.n_files for series in family)


def _continues(first: str, later: str) -> bool:
    """Names are cut short and edited from phase to phase, so they need only be much alike, and of one side."""
    sides = {_SIDES[word] for word in (*words_of(first), *words_of(later)) if word in _SIDES}
    return len(sides) < 2 and SequenceMatcher(None, first.lower(), later.lower()).ratio() >= _ALIKE_NAMES
