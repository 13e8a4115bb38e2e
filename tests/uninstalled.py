"""Running the command as if a package were not installed."""

import sys

# A None in sys.modules would not do: scipy takes whatever it finds there for the package.
CODE = """
from importlib.machinery import PathFinder
find = PathFinder.find_spec
PathFinder.find_spec = lambda name, *more: None if name == {package!r} else find(name, *more)
from spades_cli.main import main
main()
"""


def spades_without(package):
    return [sys.executable, "-c", CODE.format(package=package)]
