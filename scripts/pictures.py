"""Make the pictures in docs/: `python scripts/pictures.py`. Those of pages need Chromium."""

import io
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import Browser, sync_playwright

from spades_agents import load
from spades_env import Game
from spades_env.records import Record
from spades_env.render import render
from spades_env.render.replay import replay_page

DOCS = Path(__file__).resolve().parent.parent / "docs"
PLAYER, ADVISER = "heuristic", "search"


def main() -> None:
    game, agent = Game(seed=3), load(PLAYER)
    while game.hands_played < 3:
        game.step(agent.act(game.view(game.turn or 0)))
    record = Record.of(game, [PLAYER] * 4)
    Image.fromarray(render(record.game(hand=2, step=23), "rgb_array")).save(DOCS / "table.png", optimize=True)

    html = replay_page(record, load(ADVISER), title="games.jsonl, game 3", agent_name=ADVISER, hand=2)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])
        page = browser.new_page(offline=True, viewport={"width": 1200, "height": 900})
        page.set_content(html)
        page.evaluate("go({step: 25})")
        page.screenshot(path=DOCS / "replay.png", full_page=True)
        browser_table(browser).save(DOCS / "browser.png", optimize=True)


def browser_table(browser: Browser) -> Image.Image:
    """One seat, with a hint, on a desktop and on a phone."""
    picture = Image.new("RGB", (1600, 720), "white")
    with tempfile.TemporaryDirectory() as folder:
        options = ["--port", "0", "--tables", "1", "--seed", "5", "--folder", folder]
        command = [sys.executable, "-uc", "from spades_cli.main import main; main()", "serve", *options]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                link = next(found[0] for line in server.stdout if (found := re.search(r"http\S+", line)))
                for left, width in ((0, 1200), (1210, 390)):
                    page = browser.new_page(viewport={"width": width, "height": 720})
                    page.goto(link)
                    if not left:
                        page.click("[data-move='bid 3']")
                    page.wait_for_selector(".card.legal")
                    page.click("#ask")
                    page.wait_for_selector(".advised")
                    picture.paste(Image.open(io.BytesIO(page.screenshot())), (left, 0))
            finally:
                server.terminate()
    return picture


if __name__ == "__main__":
    main()
