"""Sphinx settings for the manual: `make site` builds it into site/."""

import html
import importlib
import re
import subprocess
import sys
import textwrap
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from sphinx.application import Sphinx
from sphinx.pycode import ModuleAnalyzer
from sphinx.util import logging

DOCS = Path(__file__).resolve().parent
GENERATED = DOCS / "generated"
# An entry of the list in api.md: a module, and its names.
PUBLIC_MODULE = re.compile(r"^- \*\*`(spades_[\w.]+)`\*\*(.*)", re.MULTILINE)
logger = logging.getLogger(__name__)

project = html_title = "spades-env"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "sphinx.ext.viewcode"]
exclude_patterns = ["generated/commands.md"]  # commands.md includes it
myst_heading_anchors = 3
smartquotes = False  # it would turn a flag's two hyphens into a dash

default_role = "code"
autodoc_member_order = "bysource"
autodoc_typehints = "description"
autodoc_typehints_description_target = "documented"
autodoc_preserve_defaults = True
autodoc_inherit_docstrings = False  # those of other libraries refer to their own manuals
autodoc_default_options = {
    "members": True,
    "undoc-members": True,
    # Members are inherited from the project's own base classes, and not from these or their bases.
    "inherited-members": "ABC,BaseModel,BaseException,tuple,Module,"
    "Env,VectorEnv,AECEnv,ParallelEnv,VecEnv,EnvBase,State",
    "exclude-members": "model_config,model_post_init",
}
napoleon_numpy_docstring = False
napoleon_use_ivar = True
# As plain sections: napoleon would take whatever comes before a colon in them for a type.
napoleon_custom_sections = ["Returns", "Yields"]
add_module_names = False
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_static_path = ["static"]
html_css_files = ["manual.css"]
html_show_copyright = False
html_search_scorer = str(DOCS / "search-scorer.js")


@cache
def homes() -> dict[str, dict[str, str]]:
    """For each public module and name, where it is described: at the first module that exports it."""
    first: dict[object, str] = {}
    found: dict[str, dict[str, str]] = {}
    for name, _ in PUBLIC_MODULE.findall((DOCS / "api.md").read_text(encoding="utf-8")):
        module, found[name] = importlib.import_module(name), {}
        for each in module.__all__:
            thing = vars(module)[each] = getattr(module, each)  # autodoc misses what is imported lazily
            found[name][each] = first.setdefault((each, id(thing)), name) if callable(thing) else name
    return found


def write_generated_pages(app: Sphinx) -> None:
    """A page for each module that api.md lists, and Typer's description of the commands."""
    pages = {}
    for name, exported in homes().items():
        repeated = [each for each, home in exported.items() if home != name]
        page = f"{name}\n{'=' * len(name)}\n\n.. automodule:: {name}\n"
        if repeated:
            links = ", ".join(f":py:obj:`~{exported[each]}.{each}`" for each in repeated)
            page += f"   :exclude-members: +{','.join(repeated)}\n\n   It also exports {links}.\n"
        # Autodoc skips a constant unless the exporting module itself has its docstring.
        described = ModuleAnalyzer.for_module(name).find_attr_docs()
        for each in exported:
            thing = getattr(sys.modules[name], each)
            if not callable(thing) and ("", each) not in described:
                page += f"\n.. py:data:: {each}\n   :value: {textwrap.shorten(repr(thing), 300)}\n"
        pages[f"{name}.rst"] = page
    typer = [sys.executable, "-X", "utf8", "-m", "typer", "spades_cli.main", "utils", "docs"]
    text = subprocess.check_output([*typer, "--name", "spades"], encoding="utf-8")
    pages["commands.md"] = text[text.index("## `spades ") :]

    # Pages that are unchanged keep their dates, so that Sphinx doesn't read them again.
    GENERATED.mkdir(exist_ok=True)
    for path in list(GENERATED.iterdir()):
        if path.read_text(encoding="utf-8") != pages.get(path.name):
            path.unlink()
    for name, page in pages.items():
        if not (GENERATED / name).exists():
            (GENERATED / name).write_text(page, encoding="utf-8")


def link_api_index(app: Sphinx, page: str, source: list[str]) -> None:
    """Link api.md's modules and names to their entries, which don't exist in the repository."""

    def linked(entry: re.Match[str]) -> str:
        module, names = entry[1], re.findall(r"`(\w+)`", entry[2])
        links = (f"{{py:obj}}`~{homes()[module].get(name, module)}.{name}`" for name in names)
        return f"- **{{py:mod}}`{module}`**: {', '.join(links)}"

    if page == "api":
        entries = "".join(f"generated/{module}\n" for module in homes())
        source[0] = PUBLIC_MODULE.sub(linked, source[0]) + f"\n```{{toctree}}\n:hidden:\n{entries}```\n"


def warn_of_missing_entry(app: Sphinx, env: Any, node: Any, text: Any) -> None:
    """Sphinx would show such a name as plain text, in silence."""
    if node.get("refdoc") == "api" and node.get("refdomain") == "py":
        logger.warning("%s has no entry in the API reference", node["reftarget"], location=node)


def keep_colons(app: Sphinx, what: str, name: str, thing: Any, options: Any, lines: list[str]) -> None:
    """Napoleon takes whatever precedes an attribute's first colon for its type, so give it an empty one."""
    if what in ("attribute", "data", "property") and lines and lines[0]:
        lines[0] = f": {lines[0]}"


def drop_back_links(app: Sphinx, page: str, template: str, context: dict[str, Any], tree: Any) -> None:
    """A source page's links back assume that one module exports all of its file, which is often untrue."""
    if page.startswith("_modules/"):
        context["body"] = re.sub(r'<a class="viewcode-back".*?</a>\n?', "", context["body"])


def warn_of_dead_links(app: Sphinx, error: Exception | None) -> None:
    """Check every link within the built site, including those that extensions and the theme write."""
    if error or app.builder.format != "html":
        return
    site = Path(app.outdir).resolve()
    # Not every page in the folder: Sphinx leaves behind those whose source has been deleted.
    paths = [*site.glob("_modules/**/*.html"), *(site / f"{name}.html" for name in app.env.found_docs)]
    paths += [site / "genindex.html", site / "py-modindex.html", site / "search.html"]
    pages = {path: path.read_text(encoding="utf-8") for path in paths}
    anchors = {path: {"", *re.findall(r'\sid="([^"]*)"', text)} for path, text in pages.items()}
    target_of = cache(lambda folder, path: (folder / unquote(path)).resolve())
    for page, text in pages.items():
        for link in sorted(set(re.findall(r'<\w[^<>]*\s(?:href|src)="([^"]*)"', text))):
            url = urlsplit(html.unescape(link))
            if not url.scheme and not url.netloc:
                target = target_of(page.parent, url.path) if url.path else page
                if not (unquote(url.fragment) in anchors[target] if target in pages else target.exists()):
                    logger.warning("%s has a dead link: %s", page.relative_to(site), link)


def setup(app: Sphinx) -> None:
    app.connect("builder-inited", write_generated_pages)
    app.connect("source-read", link_api_index)
    app.connect("missing-reference", warn_of_missing_entry, priority=900)
    app.connect("autodoc-process-docstring", keep_colons, priority=100)
    app.connect("html-page-context", drop_back_links)
    app.connect("build-finished", warn_of_dead_links)
