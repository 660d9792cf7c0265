"""Named columns that print short, as text or HTML, and convert whole to a data frame."""

import html
import importlib
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from .._docstrings import documented
from .._inputs.glossary import RESULTS


def plain(text: object) -> str:
    """Control characters would act on a terminal, so they are shown escaped."""
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in str(text))


def _cell(value: Any) -> str:
    if isinstance(value, float | np.floating):
        if np.isnan(value):
            return ""
        return "0" if value == 0 else f"{value:.1e}" if abs(float(value)) < 1e-7 else f"{value:.6g}"
    return plain(value)


def _width(text: str) -> int:
    return sum(1 + (unicodedata.east_asian_width(each) in "WF") for each in text)


class Table:
    """Named columns that print short, as text or HTML. `table[name]` is one whole column.

    Parameters
    ----------
    title : str
        The first line.
    columns : dict
        Each column's name and values.
    shown : int, default 25
        The most rows to print.
    spread : bool, default False
        Print rows that are evenly spread, in place of the first ones.
    notes : list of str, optional
        Lines to print under the title.
    unprinted : list of str, optional
        Columns that appear only in a frame.

    Examples
    --------
    >>> import fastenet as fe
    >>> X, y = fe.datasets.simulate()
    >>> table = fe.fit(X, y, lam=0.3).table()
    >>> sorted(table["term"].tolist())
    ['intercept', 'x0', 'x1', 'x2']
    """

    def __init__(
        self,
        title: str,
        columns: Mapping[str, Any],
        shown: int = 25,
        spread: bool = False,
        *,
        notes: Sequence[str] = (),
        unprinted: Sequence[str] = (),
    ) -> None:
        self.title, self.columns = title, {name: np.asarray(each) for name, each in columns.items()}
        self._shown, self._spread, self._heading = shown, spread, [title, *notes]
        self._printed = {name: each for name, each in self.columns.items() if name not in unprinted}

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def __getitem__(self, name: str) -> Any:
        return self.columns[name]

    @documented(RESULTS)
    def to_frame(self, backend: str = "pandas") -> Any:
        """Convert all rows and columns to a data frame.

        Returns
        -------
        data frame
            Of the library that `backend` names.

        Examples
        --------
        >>> import fastenet as fe
        >>> fe.Table("Squares", {"x": [1, 2], "square": [1, 4]}).to_frame("polars").shape
        (2, 2)
        """
        return nw.from_dict(self.columns, backend=importlib.import_module(backend)).to_native()

    def _visible(self) -> tuple[list[Sequence[str]], str]:
        count = min(len(self), self._shown)
        rows = np.linspace(0, len(self) - 1, count).round() if self._spread else np.arange(count)
        cells = [[_cell(column[int(row)]) for column in self._printed.values()] for row in rows]
        note = f"{count} of {len(self):,} rows; to_frame() has all" if count < len(self) else ""
        return [list(map(plain, self._printed)), *cells], note

    def __repr__(self) -> str:
        rows, note = self._visible()
        widths = [max(map(_width, column)) for column in zip(*rows)]
        is_text = [column.dtype.kind in "OUT" for column in self._printed.values()]
        lines = list(map(plain, self._heading))
        for row in rows:
            pads = [" " * (width - _width(cell)) for cell, width in zip(row, widths)]
            cells = [c + pad if left else pad + c for c, pad, left in zip(row, pads, is_text)]
            lines.append("  ".join(cells).rstrip())
        return "\n".join([*lines, note] if note else lines)

    def _repr_html_(self) -> str:
        (head, *body), note = self._visible()

        def row(cells: Sequence[str], tag: str) -> str:
            return "<tr>" + "".join(f"<{tag}>{html.escape(c)}</{tag}>" for c in cells) + "</tr>"

        heading = "<br>".join(html.escape(plain(line)) for line in self._heading)
        return (  # the classes keep a notebook from reading $ as mathematics
            f'<div class="tex2jax_ignore mathjax_ignore"><p>{heading}</p>'
            f"<table><thead>{row(head, 'th')}</thead><tbody>"
            f"{''.join(row(cells, 'td') for cells in body)}</tbody></table><p>{note}</p></div>"
        )
