"""Running the `spades` command in processes of its own."""

import os
import subprocess
import sys
import time
from pathlib import Path


def environment(folder):
    """Finds `arena_bots`, and keeps the user's own settings and unfinished runs out of it."""
    path = os.pathsep.join(filter(None, [str(Path(__file__).parent), os.environ.get("PYTHONPATH")]))
    return os.environ | {"PYTHONPATH": path, "XDG_CONFIG_HOME": str(folder)}


def start(folder, *arguments, first="pass"):
    code = f"{first}; from spades_cli.main import main; main()"
    return subprocess.Popen(
        [sys.executable, "-c", code, *map(str, arguments)],
        cwd=folder,
        env=environment(folder),
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )


def wait_to_grow(path, process):
    """Until the process has added to a file."""

    def size():
        return path.stat().st_size if path.exists() else 0

    before = size()
    while size() <= before:
        assert process.poll() is None, process.communicate()
        time.sleep(0.005)
