import base64
from xml.etree import ElementTree

import numpy as np

from tests.support.mri import blank, like, phantom
from vbiopsy.mri.preview import preview
from vbiopsy.mri.study import Study
from vbiopsy.report.masks import masks_section
from vbiopsy.report.page import render_page

IMAGES, TUMOR = phantom()


def page_of(section):
    return render_page("", [section])


def test_doubtful_masks_come_first_and_names_stay_text():
    study = Study.from_images(IMAGES)
    section = masks_section({"fine": preview(study, TUMOR), "<script>": preview(study, TUMOR, ["two lesions"])})
    assert [(card.title, card.warning) for card in section.blocks[1].cards] == [
        ("<script>", "Two lesions."),
        ("fine", ""),
    ]
    assert "1 of 2" in page_of(section)
    assert "<script>" not in page_of(section)


def test_the_curve_marks_post_at_its_time_and_height():
    shown = preview(Study.from_images(IMAGES, times_s=(0, 100, 400)), TUMOR)
    shown = shown.model_copy(update={"enhancement_percent": (0, 150, 200)})
    curve = masks_section({"a": shown}).blocks[1].cards[0].pictures[3]
    svg = ElementTree.fromstring(base64.b64decode(curve.uri.split(",")[1]))
    line = np.array([point.split(",") for point in svg.findall(".//{*}path")[1].get("d")[1:].split()], float)
    np.testing.assert_allclose((line[1] - line[0]) / (line[2] - line[0]), [0.25, 0.75], atol=0.02)
    assert [float(svg.find("{*}circle").get(name)) for name in ("cx", "cy")] == line[1].tolist()


def test_a_patient_costs_15_kb_even_when_the_image_is_all_noise():
    grid = blank((130, 130, 130), (0.65, 0.65, 0.65))
    noise = like(grid, np.random.default_rng(0).integers(1, 255, (130, 130, 130), np.uint8))
    shown = preview(Study.from_images([noise] * 5), TUMOR)
    assert len(page_of(masks_section({"a": shown, "b": shown}))) - len(page_of(masks_section({"a": shown}))) < 15_000
