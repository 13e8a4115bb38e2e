"""What can be checked of other systems and of the packaging without having them."""

import ast
import re
import tomllib
from pathlib import Path

from main_jobs import JOBS
from test_structure import IMPORTS, SOURCES

ROOT = Path(__file__).parent.parent
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
POSIX_ONLY = {"fcntl", "grp", "pty", "pwd", "readline", "resource", "termios", "tty"}


def takes_the_default_encoding(call):
    """Whether a call reads or writes text in the locale's encoding, which on Windows is seldom UTF-8."""
    name = getattr(call.func, "attr", getattr(call.func, "id", None))
    if any(keyword.arg == "encoding" for keyword in call.keywords):
        return False
    if name == "open" and ast.unparse(call.func) not in ("gzip.open", "os.open", "Image.open"):
        return not any(re.fullmatch(r"'[rwax+]*b\+?'", ast.unparse(each)) for each in call.args)
    return len(call.args) == {"read_text": 0, "write_text": 1}.get(name)


def test_text_files_are_opened_with_an_encoding():
    def offenders(source):
        calls = (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Call))
        return [ast.unparse(call) for call in calls if takes_the_default_encoding(call)]

    assert len(offenders("open(a); a.open('w'); a.read_text(); a.write_text(b); a.open('r+b')")) == 4
    assert [call for source in SOURCES.values() for call in offenders(source.read_bytes())] == []


def test_nothing_imports_a_module_that_windows_lacks():
    users = {module for module, name in IMPORTS if name.split(".")[0] in POSIX_ONLY}
    assert users == set()


def test_every_extra_has_a_job_that_checks_its_install():
    assert JOBS.keys() == {"base", *PROJECT["optional-dependencies"]}


def test_every_requirement_has_a_lowest_version_to_test():
    groups = [PROJECT["dependencies"], *PROJECT["optional-dependencies"].values()]
    unbounded = [each for group in groups for each in group if ">=" not in each]
    assert [each for each in unbounded if not each.startswith("spades-env[")] == []


def test_the_citation_names_this_version():
    cited = re.search(r"^version: (.*)", (ROOT / "CITATION.cff").read_text("utf-8"), re.MULTILINE)
    assert cited[1] == PROJECT["version"]
