"""What a series' name says about its kind, and about its place in a dynamic study."""

import re
from collections.abc import Collection, Mapping

from vbiopsy.mri.words import words_of

_BEFORE = {"pre", "precontrast", "mask", "native", "nativ", "baseline"}
_AFTER = {"post", "postcontrast", "pass", "delay", "delayed", "early", "late", "peak"}
_FILLERS = {"ph", "phase", "st", "nd", "rd", "th", "first", "second", "third", "fourth", "fifth"}
_CONTRAST = {"c", "gd", "gad", "km", "contrast", "min", "sec"}
_DERIVED = {"sub", "subs", "ssub", "subt", "subtract", "subtracted", "subtraction", "mip", "pjn"}
_LOCALIZER = {"loc", "locator", "localizer", "localiser", "scout", "survey", "cal", "calibration"}
_OTHER_CONTRASTS = {"t2", "stir", "tirm", "dwi", "diff", "diffusion", "dti", "adc"}
_DYNAMIC = ("dyn", "dce", "multiphase")
_GE_PHASE = re.compile(r"\bPh(\d+)/", re.IGNORECASE)
# GE names a difference or a sum after its two images, each as (examination/series/image).
_GE_ARITHMETIC = re.compile(r"\(\d+/\d+/\d+\)([-+])\(\d+/(\d+)/\d+\)")
_COMPUTED = re.compile(r"^CAD~|^s+subtraction", re.IGNORECASE)


def stem(name: str) -> frozenset[str]:
    """The name without what tells the phases apart: `ax dyn pre` and `ax dyn 1st pass` have one stem."""
    return frozenset(word for word in words_of(name) if not word.isdigit()) - _BEFORE - _AFTER - _FILLERS - _CONTRAST


def says_before(name: str) -> bool:
    return bool(_BEFORE.intersection(words_of(name)))


def says_after(name: str) -> bool:
    if says_before(name):
        return False
    return ge_phase(name) > 0 or bool(_AFTER.intersection(words_of(name)))


def says_dynamic(name: str) -> bool:
    return any(word.startswith(_DYNAMIC) for word in words_of(name))


def says_derived(name: str) -> bool:
    return bool(_DERIVED.intersection(words_of(name)) or _GE_ARITHMETIC.search(name) or _COMPUTED.search(name))


def says_localizer(name: str) -> bool:
    return bool(_LOCALIZER.intersection(words_of(name)))


def says_other_contrast(name: str) -> bool:
    return bool(_OTHER_CONTRASTS.intersection(words_of(name)))


def is_philips_subtraction(name: str, others: Collection[str]) -> bool:
    """Philips names one as its source, with an `s` in front."""
    return len(name) > 1 and name.startswith("s") and name[1:] in others


def before_the_baseline(names: Mapping[int, str]) -> set[int]:
    """The numbers of copies that precede the pre-contrast one, given the name of each series of a study.

    GE's workstation leaves a copy unnamed or calls it `Bind(...)`. Only its subtractions tell which is pre-contrast.
    """
    copies = {number for number, name in names.items() if stem(name) <= {"bind"} and not says_derived(name)}
    formulas = filter(None, map(_GE_ARITHMETIC.search, names.values()))
    baselines = copies.intersection(int(formula[2]) for formula in formulas if formula[1] == "-")
    return {number for number in copies if number < min(baselines, default=0)}


def ge_name(name: str) -> str:
    return _GE_PHASE.sub("", name).strip()


def ge_phase(name: str) -> int:
    """GE names its phases `Ph1/<name>`, `Ph2/<name>`, ...; the bare name, 0 here, is the pre-contrast one."""
    found = _GE_PHASE.search(name)
    return int(found[1]) if found else 0
