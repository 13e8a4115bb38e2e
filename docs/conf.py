"""Sphinx settings for the manual: `make site` builds it into site/."""

import importlib
import re
import shutil
import subprocess
import sys
from pathlib import Path

from sphinx.application import Sphinx

DOCS = Path(__file__).resolve().parent
GENERATED = DOCS / "generated"
# An entry of the list in api.md.
PUBLIC_MODULE = re.compile(r"^- \*\*`(spades_[\w.]+)`\*\*", re.MULTILINE)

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


def write_generated_pages(app: Sphinx) -> None:
    """A page for each module that api.md lists, and Typer's description of the commands."""
    shutil.rmtree(GENERATED, ignore_errors=True)
    GENERATED.mkdir()
    described: list[object] = []
    for name in PUBLIC_MODULE.findall((DOCS / "api.md").read_text(encoding="utf-8")):
        module = importlib.import_module(name)
        exported = {each: getattr(module, each) for each in module.__all__}
        # What two modules export is described once, on the first one's page.
        repeated = [each for each, thing in exported.items() if callable(thing) and thing in described]
        described += filter(callable, exported.values())
        page = f"{name}\n{'=' * len(name)}\n\n.. automodule:: {name}\n"
        page += f"   :exclude-members: +{','.join(repeated)}\n" if repeated else ""
        (GENERATED / f"{name}.rst").write_text(page, encoding="utf-8")
    typer = [sys.executable, "-X", "utf8", "-m", "typer", "spades_cli.main", "utils", "docs"]
    text = subprocess.check_output([*typer, "--name", "spades"], encoding="utf-8")
    (GENERATED / "commands.md").write_text(text[text.index("## `spades ") :], encoding="utf-8")


def link_modules(app: Sphinx, page: str, source: list[str]) -> None:
    """Link api.md to the modules' pages, which don't exist in the repository."""
    if page == "api":
        entries = "".join(f"generated/{module}\n" for module in PUBLIC_MODULE.findall(source[0]))
        source[0] = PUBLIC_MODULE.sub(r"- **{py:mod}`\1`**", source[0])
        source[0] += f"\n```{{toctree}}\n:hidden:\n{entries}```\n"


def setup(app: Sphinx) -> None:
    app.connect("builder-inited", write_generated_pages)
    app.connect("source-read", link_modules)
