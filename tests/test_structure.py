"""The layout of docs/architecture.md: imports point one way, and only training pays for torch."""

import ast
import graphlib
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
LAYERS = ["spades_env", "agents/spades_agents", "training/spades_training", "cli/spades_cli"]
NAMES = [Path(layer).name for layer in LAYERS]
HEAVY = {"torch", "stable_baselines3", "sb3_contrib", "tensorboard"}
SOURCES = {
    ".".join(source.relative_to((ROOT / layer).parent).with_suffix("").parts): source
    for layer in LAYERS
    for source in (ROOT / layer).rglob("*.py")
}


NODES = {module: list(ast.walk(ast.parse(source.read_bytes()))) for module, source in SOURCES.items()}
REFERENCE = re.compile(rf"({'|'.join(NAMES)})[\w.]*:\w+")


def imported_by(module):
    """Every dotted name that a file imports, in functions and for type checking too."""
    for node in NODES[module]:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{module} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


IMPORTS = [(module, name) for module in SOURCES for name in imported_by(module)]
OWN_IMPORTS = [(module, name) for module, name in IMPORTS if name.split(".")[0] in NAMES]
BY_STRING = [
    (module, node.value.replace(":", "."))
    for module, nodes in NODES.items()
    for node in nodes
    if isinstance(node, ast.Constant) and REFERENCE.fullmatch(str(node.value))
]


def home_of(name):
    """The module that a dotted name is, or is found in."""
    return next(
        found
        for place in (name, name.rpartition(".")[0])
        for found in (place, f"{place}.__init__")
        if found in SOURCES
    )


@pytest.mark.parametrize("level", range(len(LAYERS)))
def test_a_package_imports_nothing_from_those_built_on_it(level):
    banned = set(NAMES[level + 1 :]) | (set() if NAMES[level] == "spades_training" else HEAVY)
    found = [pair for pair in IMPORTS if pair[0].startswith(NAMES[level])]
    assert found
    assert [pair for pair in found if pair[1].split(".")[0] in banned] == []


def test_only_two_seams_name_a_later_package_in_a_string():
    upward = {
        (module, name.split(".")[0])
        for module, name in BY_STRING
        if NAMES.index(name.split(".")[0]) > NAMES.index(module.split(".")[0])
    }
    assert upward == {
        ("spades_env.seats.seating", "spades_agents"),
        ("spades_agents.loading.registry", "spades_training"),
    }
    assert all(home_of(name) for _, name in BY_STRING)


def test_modules_are_imported_by_a_computed_name_in_few_places():
    def calls(nodes):
        return {getattr(node, "attr", getattr(node, "id", "")) for node in nodes}

    dynamic = {"import_module", "resolve_name", "__import__", "spec_from_file_location"}
    assert {module for module, nodes in NODES.items() if calls(nodes) & dynamic} == {
        "spades_env.seats.seating",  # the seam
        "spades_agents.loading.registry",  # built-in agents, each only when it is used
        "spades_agents.loading.specs",  # the user's own code
        "spades_training.__init__",  # so that what needs no torch doesn't import it
        "spades_cli.main",
    }


def test_the_engine_imports_only_what_the_game_is():
    allowed = ("engine", "deck", "cards", "rules", "errors")
    own = [pair for pair in OWN_IMPORTS if pair[0].startswith("spades_env.engine.")]
    assert own
    assert [pair for pair in own if pair[1].split(".")[1] not in allowed] == []


def test_only_the_engine_touches_numba_and_llvm():
    users = {module for module, name in IMPORTS if name.split(".")[0] in ("numba", "llvmlite")}
    assert {module.rpartition(".")[0] for module in users} == {"spades_env.engine"}


def test_a_name_with_an_underscore_is_imported_only_in_its_own_folder():
    def trespasses(module, name):
        parts, folder = name.split("."), module.split(".")[:-1]
        return any(part.startswith("_") and parts[:place] != folder for place, part in enumerate(parts))

    assert trespasses("spades_cli.main", "spades_env.envs._kernels.play")
    assert [pair for pair in OWN_IMPORTS + BY_STRING if trespasses(*pair)] == []


def test_an_attribute_with_an_underscore_is_used_only_in_the_folder_that_defines_it():
    defined, used = {}, set()
    for module, nodes in NODES.items():
        folder = module.rpartition(".")[0]
        for node in nodes:
            is_own = isinstance(node, ast.Attribute) and getattr(node.value, "id", "") in ("self", "cls")
            if isinstance(node, ast.Attribute) and not is_own and re.match("_[a-z]", node.attr):
                used.add((folder, node.attr))
            elif isinstance(node, ast.FunctionDef) or isinstance(getattr(node, "ctx", None), ast.Store):
                name = next(
                    (getattr(node, key) for key in ("name", "attr", "id") if hasattr(node, key)), None
                )
                defined.setdefault(name, set()).add(folder)
    of_libraries = {"_replace", "_asdict", "_fields", "_make", "_exit", "_cache", "_last_obs"}
    ours = [(folder, name) for folder, name in used if name in defined and name not in of_libraries]
    assert len(ours) > 10
    assert [(folder, name) for folder, name in ours if folder not in defined[name]] == []


def test_no_modules_import_each_other_in_a_circle():
    order = graphlib.TopologicalSorter()
    for module, name in OWN_IMPORTS:
        order.add(module, home_of(name))
    assert len(list(order.static_order())) > 100  # it raises on a circle, and names it


def test_no_two_classes_share_a_public_name():
    classes = [
        node.name
        for nodes in NODES.values()
        for node in nodes[0].body
        if isinstance(node, ast.ClassDef) and not node.name.startswith("_")
    ]
    assert {name for name in classes if classes.count(name) > 1} == set()


def loaded_by(code):
    report = f"import sys\ntry:\n {code}\nfinally:\n print(*sys.modules, file=sys.stderr)"
    return set(subprocess.run([sys.executable, "-c", report], capture_output=True, check=True).stderr.split())


def test_help_imports_nothing_slow():
    modules = loaded_by("from spades_cli.main import main; sys.argv = ['spades', '--help']; main()")
    assert b"typer" in modules
    assert not modules & {b"numba", b"numpy", b"torch", b"pydantic"}


def test_evaluating_a_network_needs_no_torch():
    modules = loaded_by("from spades_agents.arena import evaluate; evaluate('pretrained', 'greedy', games=2)")
    assert b"numba" in modules
    assert b"torch" not in modules
