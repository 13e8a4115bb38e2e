"""The README and the docs: examples run, tables are fresh, links lead somewhere and the API is described."""

import importlib
import inspect
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
import typer

from spades_cli.main import app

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


def unknown_in(text, commands):
    """The subcommands, flags and files of the repository that a page shows, and that don't exist."""
    for name, rest in re.findall(r"(?:^|`)spades ([a-z]+)([^`#\n]*)", text.replace("\\\n", ""), re.MULTILINE):
        if name not in commands:
            yield name
            continue
        flags = {flag for each in commands[name].params for flag in each.opts + each.secondary_opts}
        yield from sorted(set(re.findall(r" (--[\w-]+)", rest)) - flags - {"--help"})
    paths = re.findall(r"\b(?:benchmarks|configs|examples|scripts|tests|training)/[\w/-]+\.\w+", text)
    yield from (path for path in paths if not (ROOT / path).exists())


def test_the_commands_flags_and_files_that_are_shown_exist():
    commands = typer.main.get_command(app).commands
    wrong = "spades fly\n`spades eval a b --games 2 --fast`, python examples/none.py"
    assert list(unknown_in(wrong, commands)) == ["fly", "--fast", "examples/none.py"]
    for page in PAGES:
        if page.name != "CHANGELOG.md":
            assert list(unknown_in(page.read_text(encoding="utf-8"), commands)) == [], page.name


@pytest.mark.slow
def test_the_site_search_finds_the_right_page_first(browser):
    # After `make site`, there is nothing left to build.
    subprocess.run([sys.executable, "-m", "sphinx", "--quiet", "docs", "site"], cwd=ROOT, check=True)

    def from_disk(route):
        route.fulfill(path=ROOT / "site" / route.request.url.split("/", 3)[3].split("?")[0])

    browser.route("**/*", from_disk)
    for query, first in {
        "observation": "encodings.html",
        "custom agent": "how-to/write-an-agent.html",
        "cross-play": "how-to/crossplay.html",
        "credit_rewards": "generated/spades_env.html",
    }.items():
        browser.goto(f"http://localhost/search.html?q={query}")
        assert browser.locator("ul.search a").first.get_attribute("href").split("#")[0] == first, query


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
