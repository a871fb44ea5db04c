"""Results as text, and as HTML for a notebook."""

import base64
import html
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

_MOST_ROWS = 20


@dataclass
class Table:
    """A header and rows, of which the middle is left out if they are many."""

    header: Sequence[str]
    rows: Iterable[Sequence[Any]]

    def cells(self) -> list[list[str]]:
        """Return the header and the rows as text."""
        rows = list(self.rows)
        if len(rows) > _MOST_ROWS:
            rows[_MOST_ROWS // 2 : -_MOST_ROWS // 2] = [["..."] * len(self.header)]
        return [[spell(cell) for cell in row] for row in (self.header, *rows)]


@dataclass
class Picture:
    """An SVG, which text leaves out."""

    svg: str | None


@dataclass
class Preformatted:
    """Text that is already laid out in columns."""

    text: str


Block = str | Table | Picture | Preformatted


def spell(cell: Any) -> str:
    """Return a cell's text, with six digits of a number."""
    return "" if cell is None else f"{cell:.6g}" if isinstance(cell, float) else str(cell)


def _text(block: Block) -> str:
    if isinstance(block, Table):
        rows = block.cells()
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
        return "\n".join(f"  {line}" for line in lines) if len(rows) > 1 else ""
    return (
        block.text if isinstance(block, Preformatted) else block if isinstance(block, str) else ""
    )


def _html(block: Block) -> str:
    if isinstance(block, Picture):
        # As an image, the SVG shares no ids or styles with the rest of the page.
        data = base64.b64encode((block.svg or "").encode()).decode()
        return data and f'<img style="max-width:100%" src="data:image/svg+xml;base64,{data}">'
    if isinstance(block, Table):
        header, *rows = ([html.escape(cell) for cell in row] for row in block.cells())
        lines = [f"<th>{'</th><th>'.join(header)}</th>"]
        lines += [f"<td>{'</td><td>'.join(row)}</td>" for row in rows]
        return f"<table><tr>{'</tr><tr>'.join(lines)}</tr></table>" if rows else ""
    if isinstance(block, Preformatted):
        return f"<pre>{html.escape(block.text)}</pre>"
    return block and "<p>" + html.escape(block).replace("\n", "<br>") + "</p>"


class Shown:
    """Shows its `_blocks` in a terminal and in a notebook."""

    def _blocks(self, pictures: bool) -> Iterable[Block]:
        raise NotImplementedError

    def __repr__(self) -> str:
        text = "\n\n".join(filter(None, map(_text, self._blocks(pictures=False))))
        # A terminal would obey the control characters in a name.
        return "".join(it if it.isprintable() or it == "\n" else ascii(it)[1:-1] for it in text)

    def _repr_html_(self) -> str:
        return f"<div>{''.join(map(_html, self._blocks(pictures=True)))}</div>"
