"""Long names in the figures for a paper, and the checks of a study's wording."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg

from vbiopsy.apps.outcomes.report.plots import forest, kaplan_meier
from vbiopsy.core.errors import InputError
from vbiopsy.report.manuscript.characteristics import Characteristics
from vbiopsy.report.manuscript.flow import Flow, Step
from vbiopsy.report.manuscript.settings import ManuscriptSettings
from vbiopsy.report.manuscript.wording import PLAIN, Wording
from vbiopsy.report.page import Plot
from vbiopsy.stats.outcomes.kaplan_meier import fit_curve
from vbiopsy.stats.settings import SurvivalSettings

WIDE = "MAMMOGRAM_SHOWED_A_WOMAN_WHOM_WE_KNOW_FROM_HOME_{}_AND_MORE_WORDS_WHICH_MAKE_A_NAME_GROW"


def assert_apart_and_inside(figure, texts):
    figure.set_dpi(600)  # where hinting no longer widens the letters
    FigureCanvasAgg(figure).draw()
    boxes = [text.get_window_extent() for text in texts]
    assert all(box.x0 >= 0 and box.x1 <= figure.bbox.x1 for box in boxes)
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))


def test_a_forest_keeps_names_that_differ_in_their_middle_clear_of_the_numbers():
    numbers = {"ratio": 1.88, "ci_low": 1.45, "ci_high": 2.47, "q": 4.5e-6}
    figure = forest(pd.DataFrame({"name": [WIDE.format(letter) for letter in "ABC"], **numbers}), "hazard ratio", 0.05)
    panel, *columns = figure.axes
    assert len({name.get_text() for name in panel.get_yticklabels()}) == 3
    assert_apart_and_inside(figure, [*panel.get_yticklabels(), *(text for column in columns for text in column.texts)])


def test_a_title_in_capitals_stays_within_its_curves_figure():
    figure = kaplan_meier("MW" * 30, [fit_curve("All", np.arange(1.0, 9), np.arange(8) % 2 == 0)], "years")
    assert_apart_and_inside(figure, [figure.axes[0]._left_title])


def test_a_reason_in_capitals_stays_within_the_flow_diagram(monkeypatch):
    monkeypatch.setattr(Plot, "for_paper", lambda name, figure, *_: figure)
    start = Step("Patients", 9)
    figure = Flow([start, start.next(WIDE, [f"'{WIDE}' is missing"])]).plot()
    assert_apart_and_inside(figure, [text for text in figure.axes[0].texts if text.get_text()])


def test_a_study_refuses_to_describe_a_score():
    with pytest.raises(InputError, match="grade is a score"):
        Wording.of(ManuscriptSettings(describe=("GRADE",)), pd.DataFrame({"age": ["50"]}), ["grade"])


def test_scanners_can_be_labelled_before_the_images_are_read():
    settings = ManuscriptSettings(levels={"scanner": {"GE Signa": "GE"}})
    wording = Wording.of(settings, pd.DataFrame({"scanner": [None, None]}), [])
    assert list(wording.shown(pd.Series(["GE Signa", "Other"], name="scanner"))) == ["GE", "Other"]


def test_three_patients_volumes_are_summarized_and_their_grades_counted():
    facts = pd.DataFrame({"tumor_volume_mm3": [3931.0, 800.0, 12000.0], "grade": [1.0, 2.0, 3.0]})
    table = Characteristics.of(facts, None, PLAIN, SurvivalSettings()).table
    assert table["level"].tolist() == ["n", "median (quartiles)", "1", "2", "3"]
