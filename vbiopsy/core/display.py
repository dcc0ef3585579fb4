"""How an object describes itself: as text, in a notebook, or as a Markdown file. Users' text stays text in all."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from html import escape
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

ROWS_SHOWN = 10
COLUMNS_SHOWN = 8
_MARKUP = re.compile(r"[\\`*\[\]<>|&$~]|(?<!\w)_|_(?!\w)")


@dataclass(frozen=True, eq=False, repr=False)
class Description:
    title: str
    warnings: Sequence[str] = ()
    facts: Mapping[str, str] = field(default_factory=dict)
    tables: Mapping[str, "pd.DataFrame"] = field(default_factory=dict)
    """By caption. The index is not shown."""
    pictures: Sequence[str] = ()
    """As data URIs, for a notebook alone."""

    def __repr__(self) -> str:
        return "\n".join([self.title, *self.warnings, *(f"{name}: {fact}" for name, fact in self.facts.items())])

    def _repr_html_(self) -> str:
        parts = [f"<h4>{escape(self.title)}</h4>"]
        parts += [f"<p><strong>{escape(warning)}</strong></p>" for warning in self.warnings]
        parts += [f"<p><strong>{escape(name)}.</strong> {escape(fact)}</p>" for name, fact in self.facts.items()]
        parts += [f'<img src="{escape(uri)}" alt="{escape(self.title)}">' for uri in self.pictures]
        for caption, table in self.tables.items():
            markup = table.to_html(
                index=False,
                border=0,
                na_rep="",
                float_format="{:.4g}".format,
                max_rows=ROWS_SHOWN,
                max_cols=COLUMNS_SHOWN,
                show_dimensions="truncate",
            )
            parts += [f"<p><em>{escape(caption)}</em></p>", markup]
        # The classes keep Jupyter from reading a $ as the start of a formula.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'

    def markdown(self) -> str:
        parts = [f"# {_literal(self.title)}"]
        parts += [f"**{_literal(warning)}**" for warning in self.warnings]
        parts += [f"**{_literal(name)}.** {_literal(fact)}" for name, fact in self.facts.items()]
        for caption, table in self.tables.items():
            rows = [table.columns, ["---"] * table.shape[1], *table.itertuples(index=False)]
            parts += [f"## {_literal(caption)}", "\n".join(map(_markdown_row, rows))]
        return "\n\n".join(parts) + "\n"


def _markdown_row(cells: Iterable[object]) -> str:
    texts = [f"{cell:.4g}" if isinstance(cell, float) else _literal(str(cell)) for cell in cells]
    return f"| {' | '.join(texts)} |"


def _literal(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", " ".join(text.split()))
