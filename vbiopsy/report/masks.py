"""The section in which a reader checks each tumor mask."""

import base64
from collections.abc import Collection, Mapping

import numpy as np

from vbiopsy.mri.phases import phase_name
from vbiopsy.mri.preview import PLANE_PX, PLANES, MaskPreview
from vbiopsy.report.colors import BLUE, GRAY, INK, ORANGE
from vbiopsy.report.page import Card, Cards, Picture, Section, Text

_MOST_SHOWN = 40
_LEAST_SHOWN = 12
_PLOT_LEFT, _PLOT_RIGHT, _PLOT_TOP, _PLOT_BOTTOM = 34, 120, 12, 108


def masks_section(
    previews: Mapping[str, MaskPreview], labels: Mapping[str, str] | None = None, waiting: Collection[str] = ()
) -> Section:
    """One card a patient: first those `waiting` for review, then by doubts. `labels` say what the review came to."""
    ranked = sorted(previews.items(), key=lambda item: (item[0] not in waiting, -len(item[1].doubts)))
    titles = {patient: f"{patient} ({label})" for patient, label in (labels or {}).items() if label}
    doubtful = sum(bool(preview.doubts) for preview in previews.values())
    verdict = (
        f"Doubtful masks come first: {doubtful} of {len(previews)}."
        if doubtful
        else "No mask raised a doubt, which does not prove one right."
    )
    explanation = (
        "Each is outlined on the post-contrast phase, in its largest section along each axis. The curve is the "
        "tumor's mean enhancement over the pre-contrast phase; its orange point is the phase used for radiomics."
    )
    cards = [mask_card(titles.get(patient, patient), preview) for patient, preview in ranked]
    shown = min(max(doubtful, _LEAST_SHOWN), _MOST_SHOWN)
    return Section("Tumor masks", [Text(f"{verdict} {explanation}"), Cards(cards, picture_px=112, shown=shown)])


def mask_card(patient: str, preview: MaskPreview) -> Card:
    planes = [Picture(uri, name) for uri, name in zip(preview.plane_uris, PLANES, strict=True)]
    facts = (
        f"{preview.volume_mm3:,.0f} mm³, {preview.enhancement_percent[preview.post_index]:+.0f}% in "
        f"{phase_name(preview.post_index)}; each plane is {preview.view_mm:.0f} mm wide."
    )
    return Card(
        patient,
        pictures=[*planes, Picture(_curve(preview), "enhancement")],
        lines=[facts, *_sentence(preview.notes)],
        warning="".join(_sentence(preview.doubts)),
    )


def _sentence(clauses: tuple[str, ...]) -> list[str]:
    text = "; ".join(clauses)
    return [f"{text[0].upper()}{text[1:]}."] if text else []


def _curve(preview: MaskPreview) -> str:
    """The curve as an SVG of about a kilobyte; a matplotlib figure for each of 1,000 patients would take minutes."""
    percents = np.array(preview.enhancement_percent)
    times = np.array(preview.times_s or range(len(percents)), float)
    times[0] = min(times[0], times[1])  # phases before the injection may follow `pre`
    top = max(50 * np.ceil(percents.max() / 50), 100)
    bottom = min(50 * np.floor((percents.min() + 5) / 50), 0)
    xs = np.interp(times, [times[0], times[-1]], [_PLOT_LEFT + 4, _PLOT_RIGHT]).round().astype(int)
    *ys, zero = np.interp([*percents, 0], [bottom, top], [_PLOT_BOTTOM, _PLOT_TOP]).round().astype(int)
    end = f"{times[-1]:.0f} s" if preview.times_s else phase_name(len(percents) - 1)
    points = " ".join(f"{x},{y}" for x, y in zip(xs, ys, strict=True))
    dots = "".join(f"M{x} {y}h0" for x, y in zip(xs, ys, strict=True)) if len(xs) <= 12 else ""
    svg = (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {PLANE_PX} {PLANE_PX}">'
        f'<g fill="none"><path d="M{_PLOT_LEFT} {_PLOT_TOP}V{_PLOT_BOTTOM}M{_PLOT_LEFT} {zero}H124" stroke="{GRAY}"/>'
        f'<g stroke="{BLUE}" stroke-linecap="round"><path d="M{points}" stroke-width="1.5"/>'
        f'<path d="{dots}" stroke-width="5"/></g></g>'
        f'<circle cx="{xs[preview.post_index]}" cy="{ys[preview.post_index]}" r="4" fill="{ORANGE}"/>'
        f'<g font-family="sans-serif" font-size="11" text-anchor="end" fill="{INK}">'
        f'<text x="31" y="{_PLOT_TOP + 4}">{top:.0f}%</text><text x="31" y="{zero + 4}">0</text>'
        f'<text x="48" y="123">pre</text><text x="126" y="123">{end}</text></g></svg>'
    )
    return f"data:image/svg+xml;base64,{base64.b64encode(svg.encode()).decode()}"
