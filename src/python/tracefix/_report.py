"""The result of a command."""

from __future__ import annotations

import html
from dataclasses import dataclass
from typing import Any

Row = dict[str, Any]


def tables_in(holder: Row) -> dict[str, list[Row]]:
    lists = {key: value for key, value in holder.items() if isinstance(value, list)}
    return {key: rows for key, rows in lists.items() if key not in ("cut", "stragglers")}


@dataclass(frozen=True, repr=False)
class Report:
    """Rows are plain dictionaries, as `pandas.DataFrame` takes them. Times are microseconds."""

    ok: bool
    """Whether the program exited with 0: no error was found, and no budget is broken."""
    data: Row
    """The whole JSON report."""
    text: str
    html: str

    @property
    def files(self) -> list[Row]:
        """A row for each trace."""
        files: list[Row] = self.data["files"]
        return files

    @property
    def findings(self) -> list[Row]:
        """Those of every file, and those about directories. Each has a `path`."""
        own = [{"path": file["path"], **each} for file in self.files for each in file["findings"]]
        return [*own, *self.data["findings"]]

    @property
    def tables(self) -> dict[str, list[Row]]:
        """By name, such as "causes", "operators" or "ranks". A row's `path` says whose it is."""
        holders = [(file["path"], file.get("measured", {})) for file in self.files]
        holders += [(run["path"], run) for run in self.data.get("runs", [])]
        compared = ("changes", "explanation", "differences", "memory_changes")
        tables = {name: self.data[name] for name in compared if name in self.data}
        for path, holder in holders:
            for name, rows in tables_in(holder).items():
                tables.setdefault(name, []).extend({**row, "path": path} for row in rows)
        return tables

    @property
    def outputs(self) -> list[str]:
        """The traces, or the database, that were written."""
        if "exported" in self.data:
            return [self.data["exported"]["output"]]
        return list(dict.fromkeys(path for file in self.files for path in file.get("outputs", [])))

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        return self.text.rstrip()

    def _repr_html_(self) -> str:
        # In a frame, the page's styles and script cannot touch the notebook.
        return (
            f'<iframe sandbox="allow-scripts" srcdoc="{html.escape(self.html)}" '
            'style="width: 100%; height: 40em; border: 0"></iframe>'
        )
