"""Fill the generated tables in the docs from the code: `python scripts/update_docs.py [PAGE ...]`.

A page marks a table with `<!-- generated: NAME -->` and `<!-- end -->`; `scripts/tables/NAME.py` makes it.
"""

import re
import runpy
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
MARKED = re.compile(r"<!-- generated: (\w+) -->\n.*?<!-- end -->", re.DOTALL)


def refreshed(page: str) -> str:
    """The text of a page with each of its generated tables made anew."""

    def fill(match: re.Match[str]) -> str:
        table = runpy.run_path(str(ROOT / "scripts" / "tables" / f"{match[1]}.py"))["table"]()
        return f"<!-- generated: {match[1]} -->\n{table.strip()}\n<!-- end -->"

    return MARKED.sub(fill, page)


if __name__ == "__main__":
    for path in [Path(name) for name in sys.argv[1:]] or sorted((ROOT / "docs").rglob("*.md")):
        path.write_text(refreshed(path.read_text(encoding="utf-8")), encoding="utf-8")
