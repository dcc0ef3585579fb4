"""What a series' name says about its place in a dynamic study."""

import re

from vbiopsy.mri.dicom.series import Series
from vbiopsy.mri.words import words_of

_BEFORE = {"pre", "precontrast", "mask", "native", "nativ", "baseline"}
_AFTER = {"post", "postcontrast", "pass", "delay", "delayed", "early", "late", "peak"}
_FILLERS = {"ph", "phase", "st", "nd", "rd", "th", "first", "second", "third", "fourth", "fifth"}
_CONTRAST = {"c", "gd", "gad", "km", "contrast", "min", "sec"}
_GE_PHASE = re.compile(r"\bPh(\d+)/", re.IGNORECASE)


def stem(series: Series) -> tuple[str, ...]:
    """The name without what tells the phases apart: `ax dyn pre` and `ax dyn 1st pass` have one stem."""
    ignored = _BEFORE | _AFTER | _FILLERS | _CONTRAST
    return tuple(word for word in words_of(series.first.description) if not word.isdigit() and word not in ignored)


def says_before(series: Series) -> bool:
    return bool(_BEFORE.intersection(words_of(series.first.description)))


def says_after(series: Series) -> bool:
    if says_before(series):
        return False
    return ge_phase(series) > 0 or bool(_AFTER.intersection(words_of(series.first.description)))


def ge_name(series: Series) -> str:
    return _GE_PHASE.sub("", series.first.description).strip()


def ge_phase(series: Series) -> int:
    """GE names its phases `Ph1/<name>`, `Ph2/<name>`, ...; the bare name, 0 here, is the pre-contrast one."""
    found = _GE_PHASE.search(series.first.description)
    return int(found[1]) if found else 0
