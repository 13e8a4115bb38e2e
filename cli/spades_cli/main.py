"""The entry point: gathers the subcommands, and turns a user's mistake into one message."""

import functools
import importlib
import logging
import pkgutil
import sys
import warnings

import typer

from spades_cli import commands

app = typer.Typer(
    help="Train, evaluate and play Spades agents.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for _module in pkgutil.iter_modules(commands.__path__):
    _found = importlib.import_module(f"{commands.__name__}.{_module.name}")
    app.command(_module.name, cls=getattr(_found, "Parser", None))(_found.command)


def _say_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(version("spades-env"))
        raise typer.Exit


@app.callback()
def _start(
    _version: bool = typer.Option(False, "--version", callback=_say_version, help="Show the version."),
) -> None:
    pass


def main() -> None:
    """Run the `spades` command. An `InputError` or `OSError` becomes one message and exit status 2."""
    for stream in (sys.stdout, sys.stderr):
        # A Windows pipe would otherwise be in a code page without suit symbols, or most of the world's names.
        encoding = stream.encoding if stream.isatty() else "utf-8"
        stream.reconfigure(encoding=encoding, errors="backslashreplace")  # type: ignore[union-attr]
    # The engine reports a first compilation here.
    notices, handler = logging.getLogger("spades_env"), logging.StreamHandler()
    handler.setFormatter(_Escaping())
    notices.addHandler(handler)
    notices.setLevel(logging.INFO)
    warnings.formatwarning = functools.partial(_warning_once, set())
    try:
        app()
    except (ValueError, OSError) as error:
        from spades_env import InputError

        if not isinstance(error, InputError | OSError):
            raise
        print(f"Error: {_escaped(error)}", file=sys.stderr)
        sys.exit(2)


def _warning_once(said: set[str], message: object, *_: object, **__: object) -> str:
    """Python forgets which warnings it has shown whenever an import changes its filters."""
    if (line := f"Warning: {_escaped(message)}\n") in said:
        return ""
    said.add(line)
    return line


def _escaped(message: object) -> str:
    from spades_env.game.words import printable

    return printable(message, keep="\n")


class _Escaping(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return _escaped(super().format(record))
