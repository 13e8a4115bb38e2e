"""The kernel cache, in fresh processes."""

import os
import subprocess
import sys

import pytest

CALLER = """
from little.callee import number
from spades_env.engine.jit import kernel

@kernel
def answer():
    return number()
"""
CALLEE = "from spades_env.engine.jit import inner\n@inner\ndef number():\n    return {}\n"
ASK = "from little.caller import answer; print(answer(), len(answer.stats.cache_hits))"


@pytest.fixture
def package(tmp_path):
    folder = tmp_path / "little"
    folder.mkdir()
    for name, source in {"__init__": "", "caller": CALLER, "callee": CALLEE.format(1)}.items():
        (folder / f"{name}.py").write_text(source)
    return folder


def ask(package, script=ASK):
    """The kernel's answer, and whether it came from the cache."""
    environment = {key: value for key, value in os.environ.items() if key != "NUMBA_CACHE_DIR"}
    environment["XDG_CACHE_HOME"] = environment["HOME"] = str(package.parent / "cache")
    command = [sys.executable, "-B", "-c", script]
    return subprocess.check_output(command, cwd=package.parent, env=environment, text=True).split()


def test_a_change_to_a_callee_in_another_file_is_noticed(package):
    assert [ask(package), ask(package)] == [["1", "0"], ["1", "1"]]
    (package / "callee.py").write_text(CALLEE.format(2))
    assert ask(package) == ["2", "0"]


@pytest.mark.slow
def test_an_install_that_cannot_be_written_to_is_cached_elsewhere(package):
    # Permissions don't stop root, but a file in the folder's place stops everyone.
    (package / "__pycache__").touch()
    assert [ask(package), ask(package)] == [["1", "0"], ["1", "1"]]


@pytest.mark.slow
def test_an_upgrade_that_moves_an_arguments_class_compiles_again(package):
    for module in ("old", "new"):
        (package / "old.py").unlink(missing_ok=True)
        (package / f"{module}.py").write_text(
            "import collections\nPlan = collections.namedtuple('Plan', 'a')"
        )
        caller = f"from little.{module} import Plan" + CALLER.replace("answer()", "answer(plan)")
        (package / "caller.py").write_text(caller)
        script = "from little.caller import Plan; " + ASK.replace("answer()", "answer(Plan(0))")
        assert ask(package, script) == ["1", "0"]
    assert ask(package, script) == ["1", "1"]


@pytest.mark.posix
@pytest.mark.slow
def test_a_full_disk_neither_stops_a_kernel_nor_leaves_its_old_code_in_use(package):
    assert ask(package) == ["1", "0"]
    (package / "callee.py").write_text(CALLEE.format(2))
    full = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000)); "
    assert [ask(package, full + ASK), ask(package), ask(package)] == [["2", "0"], ["2", "0"], ["2", "1"]]


def test_a_damaged_cache_file_is_compiled_again(package):
    assert ask(package) == ["1", "0"]
    (file,) = package.glob("__pycache__/*.nbc")
    whole = file.read_bytes()
    for damaged in (whole[: len(whole) // 2], whole[:1000] + bytes(512) + whole[1512:]):
        file.write_bytes(damaged)
        assert ask(package) == ["1", "0"]


@pytest.mark.posix
@pytest.mark.slow
def test_with_nowhere_to_write_it_compiles_in_memory_and_says_so_once(package):
    for blocked in (package / "__pycache__", package.parent / "cache"):
        blocked.touch()
    twice = "import logging, sys; logging.basicConfig(stream=sys.stdout); " + ASK + "; answer.recompile()"
    words = ask(package, twice)
    assert words[-2:] == ["1", "0"] and words.count("NUMBA_CACHE_DIR") == 1


HIDES_A_CLASS = "import numba.core.codegen as c, numba.core.registry; del c.JITCodeLibrary; "


@pytest.mark.parametrize(
    ("first", "words"),
    [
        ("import os; os.environ['NUMBA_DISABLE_JIT'] = '1'; ", "Unset it"),
        (HIDES_A_CLASS, "set SPADES_PLAIN_JIT=1"),
    ],
)
def test_a_numba_that_cannot_serve_is_explained(first, words):
    done = subprocess.run([sys.executable, "-c", first + "import spades_env"], capture_output=True, text=True)
    assert words in done.stderr.splitlines()[-1]


def test_the_plain_way_needs_no_private_class_and_keeps_no_cache(package):
    plain = "import os, sys; os.environ['SPADES_PLAIN_JIT'] = '1'; "
    script = plain + ASK + "; print('spades_env.engine._dispatchers' in sys.modules)"
    assert ask(package, script) == ["1", "0", "False"] and not list(package.glob("__pycache__/*"))
