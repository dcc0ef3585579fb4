import numpy as np
import pandas as pd

from vbiopsy.report.page import (
    Beside,
    Card,
    Cards,
    Notice,
    Numbered,
    Picture,
    Plot,
    Section,
    Table,
    Text,
    Verdict,
    render_page,
)
from vbiopsy.report.style import new_figure, styled

HOSTILE = '"><script>alert(1)</script> $\\frac{$'


@styled()
def titled_plot():
    figure, axes = new_figure(2, 1)
    axes.set_title(HOSTILE)
    return Plot.of(figure, HOSTILE)


def test_users_text_stays_text_in_every_block():
    card = Card(HOSTILE, [Picture.of(np.zeros((4, 4, 3), np.uint8), HOSTILE)], [HOSTILE], HOSTILE)
    table = Table(pd.DataFrame({HOSTILE: [HOSTILE]}), HOSTILE)
    section = Section(HOSTILE, [Text(HOSTILE), Notice(HOSTILE), table, Cards([card]), titled_plot()])
    page = render_page(
        HOSTILE,
        [section, Section("more", [Beside([Verdict(HOSTILE), Numbered([HOSTILE])], section.blocks)])],
        [HOSTILE],
    )
    assert "<script" not in page
    assert page.count("&lt;script&gt;") > 20
    assert "&amp;lt;" not in page


def test_table_cells_are_rounded_and_missing_ones_are_dashes():
    frame = pd.DataFrame({"n": [12, 3], "p": [0.00001234, np.nan], "r": [-0.12345, 1234.5], "ok": [True, False]})
    assert Table(frame, "").rows == [["12", "1.2e−05", "−0.123", "yes"], ["3", "–", "1,234", "no"]]
