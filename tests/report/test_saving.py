import pandas as pd
import pytest
from matplotlib.text import Text

from vbiopsy.report.saving import PAPER_DPI, SMALL_FONTS, FigureFiles, rendered
from vbiopsy.report.style import new_figure, styled

WESTERN = "AVERAGE Tumor office, 40 µm × 2 † ≥ −1\nMüller"


@styled()
def figure_titled(title):
    figure, panel = new_figure(3, 2)
    panel.plot([0, 1], [-1, 1], label="a line")
    panel.set(title=title, xlabel=title, aspect="equal")
    figure.legend(loc="outside upper right")
    return figure


def test_a_figure_for_a_paper_is_laid_out_as_matplotlib_would():
    files = FigureFiles.of("one", figure_titled(WESTERN), pd.DataFrame())
    assert files.svg == rendered(figure_titled(WESTERN), "svg", PAPER_DPI)


@pytest.mark.parametrize(("title", "small_files"), [(WESTERN, 2), ("Опухоль β", 0)])
def test_the_small_fonts_change_no_pixel_and_are_kept_from_letters_that_they_lack(title, small_files):
    figure, plain = figure_titled(title), figure_titled(title)
    FigureFiles.of("one", figure, pd.DataFrame())
    rendered(plain, "svg")
    plain.set_layout_engine(None)
    assert rendered(figure, "png") == rendered(plain, "png")
    used = {text.get_fontproperties().get_file() for text in figure.findobj(Text) if text.get_text() == title}
    assert len(used & set(map(str, SMALL_FONTS.iterdir()))) == small_files
