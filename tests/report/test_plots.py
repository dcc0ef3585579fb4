import numpy as np
import pandas as pd
from matplotlib.colors import to_hex

from vbiopsy.report.colors import BLUE, GRAY
from vbiopsy.report.page import Plot
from vbiopsy.report.plots import Roc, draw_loss, draw_roc, interval_plot, loss_plot, pairs_plot, panel_grid
from vbiopsy.report.style import new_figure
from vbiopsy.stats.bootstrap import Estimate

NO_FORMULA = "$\\frac{$"


def test_each_interval_is_drawn_in_the_row_of_its_name_mark_and_text():
    figure = interval_plot(
        [NO_FORMULA, "b"],
        [Estimate(2, 1, 4), Estimate(0.5, 0.25, 3)],
        reference=1,
        emphasized=[False, True],
        marks={"chance": [7, 8]},
        texts={"q": ["first", "second"]},
    )
    Plot.of(figure, "")  # raises if the name is read as a formula
    panel, column = figure.axes
    intervals, values = panel.collections
    reference, chance = panel.lines
    assert [line.tolist() for line in intervals.get_segments()] == [[[1, 0], [4, 0]], [[0.25, 1], [3, 1]]]
    assert values.get_offsets().tolist() == [[2, 0], [0.5, 1]]
    assert [to_hex(color) for color in intervals.get_colors()] == [GRAY, BLUE.lower()]
    assert [to_hex(color) for color in values.get_facecolors()] == ["#ffffff", BLUE.lower()]
    assert list(reference.get_xdata()) == [1, 1]
    assert chance.get_xydata().tolist() == [[7, 0], [8, 1]]
    assert [(name.get_position()[1], name.get_text()) for name in panel.get_yticklabels()] == [
        (0, NO_FORMULA),
        (1, "b"),
    ]
    assert [(text.get_position()[1], text.get_text()) for text in column.texts] == [(0, "first"), (1, "second")]
    assert panel.yaxis_inverted()
    assert column.get_ylim() == panel.get_ylim()


def test_a_roc_curve_has_the_area_of_its_auroc_and_a_dot_at_the_calls():
    positive = np.array([False, False, True, False, True])
    scores = np.arange(5.0)
    _, panel = new_figure(3, 3)
    draw_roc(panel, [Roc("tumor", positive, scores, called=scores >= 2)], "")
    curve, dot, _ = panel.lines
    x, y = curve.get_xydata().T
    np.testing.assert_allclose(np.diff(x) @ y[1:], 5 / 6)
    np.testing.assert_allclose(dot.get_xydata(), [[1 / 3, 1]])
    assert [text.get_text() for text in panel.get_legend().get_texts()] == ["tumor"]


def test_a_short_loss_is_drawn_as_it_is_and_a_long_one_under_its_running_mean():
    _, (short, long) = new_figure(6, 2, ncols=2)
    draw_loss(short, pd.Series([3, np.nan, 1], [10, 20, 30]), "", "")
    assert [line.get_xydata().tolist() for line in short.lines] == [[[10, 3], [30, 1]]]

    zigzag = pd.Series([0.0, 2.0] * 50)
    draw_loss(long, zigzag, "", "")
    steps, mean = long.lines
    np.testing.assert_array_equal(steps.get_ydata(), zigzag)
    np.testing.assert_allclose(mean.get_ydata()[5:-5], 1)
    assert "running mean" in loss_plot({"loss": zigzag}, "Step", "Losses.").caption
    assert loss_plot({"loss": zigzag[:5]}, "Step", "Losses.").caption == "Losses."


def test_pairs_have_their_first_column_across_and_a_line_of_equality():
    figure = pairs_plot({NO_FORMULA: pd.DataFrame({"real": [1.0, 2.0], "redrawn": [5.0, 0.0]})}, "real", "redrawn")
    Plot.of(figure, "")
    (panel,) = figure.axes
    assert panel.collections[0].get_offsets().tolist() == [[1, 5], [2, 0]]
    assert panel.lines[0].get_xydata().tolist() == [[0, 0], [5, 5]]


def test_a_grid_fits_the_page_and_has_no_empty_panel():
    figure, panels = panel_grid(5, 3, 2)
    assert figure.axes == panels
    assert (len(panels), figure.get_size_inches().tolist()) == (5, [9, 4])


def test_very_wide_texts_leave_room_for_the_names():
    figure = interval_plot(["a name"], [Estimate(2, 1, 4)], texts={"ratio": ["9" * 120]})
    assert [name.get_text() for name in figure.axes[0].get_yticklabels()] == ["a name"]
