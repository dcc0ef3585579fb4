"""What a cohort's reader must know about the phases that its kinetics come from."""

from collections import Counter
from collections.abc import Collection

from vbiopsy.mri.kinetic_phases import KineticPhases
from vbiopsy.mri.phases import phase_name
from vbiopsy.report.words import counted

SIMILAR_TIMES = 1.5
"""The greatest ratio between patients' times of one phase that passes without a remark."""


def kinetic_warnings(cohort: Collection[KineticPhases]) -> list[str]:
    """Nothing where all were measured alike."""
    sentences = []
    protocols = Counter(_protocol(phases) for phases in cohort if phases.late is not None)
    if len(protocols) > 1:
        listed = ", ".join(f"{protocol} for {count:,}" for protocol, count in protocols.most_common())
        sentences.append(
            f"Kinetic features may not be comparable between patients, since the late phase is {listed}. "
            "Give the phases' `times` in the cohort table, or set radiomics.kinetics to false."
        )
    for name, times in _times(cohort).items():
        if times and max(times) > SIMILAR_TIMES * min(times):
            sentences.append(
                f"Kinetic features depend on timing, and the {name} phase varies from {_span(times)} after injection."
            )
    lacking = len(cohort) - protocols.total()
    if lacking and protocols:
        sentences.append(f"Some kinetic features are empty for {counted(lacking, 'patient')}; status.csv says why.")
    return sentences


def kinetic_methods(cohort: Collection[KineticPhases]) -> str:
    if not cohort:
        return ""
    times = _times(cohort)
    late = [f"at {_span(times['late'])} for {counted(len(times['late']), 'patient')}"] if times["late"] else []
    untimed = sum(phases.late is not None and phases.times_s is None for phases in cohort)
    lacking = sum(phases.late is None for phases in cohort)
    if untimed:
        late.append(f"the last acquired, at an unknown time, for {counted(untimed, 'patient')}")
    if lacking:
        late.append(f"missing for {counted(lacking, 'patient')}")
    return (
        "Kinetic features (enhancement, washout, signal enhancement ratio, curve types, functional volume and "
        "ipsilateral background enhancement) were measured in the post-contrast phase and a late one, which was "
        f"{'; '.join(late)}."
    )


def _protocol(phases: KineticPhases) -> str:
    return "chosen by its time" if phases.times_s else phase_name(phases.late or 0)


def _times(cohort: Collection[KineticPhases]) -> dict[str, list[float]]:
    return {
        "early": [phases.times_s[phases.early] for phases in cohort if phases.times_s and phases.early],
        "late": [phases.times_s[phases.late] for phases in cohort if phases.times_s and phases.late],
    }


def _span(times: list[float]) -> str:
    first = round(min(times))
    last = round(max(times))
    return f"{first} s" if first == last else f"{first} to {last} s"
