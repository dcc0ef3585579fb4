"""A report inside a notebook."""

from dataclasses import dataclass
from functools import cached_property
from html import escape
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from bs4 import BeautifulSoup

REPORT_FILE = "report.html"
_HEIGHT_PX = 700


@dataclass(frozen=True, repr=False)
class Report:
    html: str

    @property
    def title(self) -> str:
        heading = self._opening.find("h1")
        return heading.get_text() if heading else "Report"

    @property
    def warnings(self) -> list[str]:
        """Those above the first section and in it, such as that the patients are simulated."""
        return [notice.get_text() for notice in self._opening.select("p.notice")]

    @property
    def summary(self) -> str:
        paragraph = self._opening.select_one("section > p:not(.notice)")
        return paragraph.get_text() if paragraph else ""

    @cached_property
    def _opening(self) -> "BeautifulSoup":
        from bs4 import BeautifulSoup

        return BeautifulSoup(self.html.partition("</section>")[0], "html.parser")

    def __repr__(self) -> str:
        return f"Report({self.title!r})"

    def _repr_html_(self) -> str:
        # The frame keeps the page's style out of the notebook, and runs no script that a page from elsewhere holds.
        style = f"width: 100%; height: {_HEIGHT_PX}px; border: 0; background: white"
        return f'<iframe sandbox srcdoc="{escape(self.html)}" style="{style}"></iframe>'
