"""The README and the docs: examples run, tables are fresh, links lead somewhere and the API is described."""

import importlib
import inspect
import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = sorted(page for folder in (".", "docs", "docs/how-to") for page in (ROOT / folder).glob("*.md"))
BLOCK = re.compile(r"(?<!<!-- not run -->\n)^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)


def pages_with(pattern):
    chosen = [page for page in PAGES if re.search(pattern, page.read_text(encoding="utf-8"))]
    slow = {"jax.md": pytest.mark.slow} if pattern is BLOCK else {}
    return pytest.mark.parametrize(
        "page", [pytest.param(p, id=p.name, marks=slow.get(p.name, ())) for p in chosen]
    )


@pages_with(BLOCK)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text, names = page.read_text(encoding="utf-8"), {"__name__": "example"}
    for block in BLOCK.finditer(text):
        exec(compile("\n" * text.count("\n", 0, block.start(1)) + block[1], page, "exec"), names)


@pages_with("<!-- generated")
def test_generated_tables_are_fresh(page):
    text = page.read_text(encoding="utf-8")
    refreshed = runpy.run_path(str(ROOT / "scripts" / "update_docs.py"))["refreshed"]
    assert refreshed(text) == text, "Run python scripts/update_docs.py."


@pages_with(r"\]\(")
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(
        r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", page.read_text(encoding="utf-8")
    ):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w\- ]", "", title).lower().replace(" ", "-") for title in headings}


@pytest.fixture(scope="module")
def listed():
    names = runpy.run_path(str(ROOT / "scripts" / "public_names.py"))["listed_names"]()
    assert len(names) > 20
    return {importlib.import_module(module): each for module, each in names.items()}


def test_the_api_page_lists_exactly_what_the_public_modules_export(listed):
    for module, names in listed.items():
        assert names == sorted(module.__all__), f"Update the entry of {module.__name__} in docs/api.md."


def is_ours(thing):
    return callable(thing) and str(getattr(thing, "__module__", "")).startswith("spades_")


def undocumented(thing):
    """The names of a function, or of a class and its public methods, that have no docstring."""
    # Dataclasses and named tuples make one up from their fields.
    if not thing.__doc__ or thing.__doc__.startswith(f"{thing.__name__}("):
        yield thing.__qualname__
    for name, method in inspect.getmembers(thing, inspect.isroutine) if inspect.isclass(thing) else ():
        if is_ours(method) and not name.startswith(("_", "model_")) and not inspect.getdoc(method):
            yield method.__qualname__


def test_every_public_function_class_and_method_has_a_docstring(listed):
    things = list(filter(is_ours, (getattr(module, name) for module in listed for name in listed[module])))
    assert len(things) > 80
    assert sorted({name for thing in things for name in undocumented(thing)}) == []
