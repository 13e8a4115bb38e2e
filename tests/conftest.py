import os
import shutil
import signal

import pytest

for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ.setdefault(variable, "1")

# A shell starts a background job with Ctrl-C ignored, which the processes under test would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_runtest_setup(item):
    if os.name != "posix" and item.get_closest_marker("posix"):
        pytest.skip("It needs a POSIX system.")


# Not for the whole session: while it lasts, Playwright's event loop keeps others from this thread.
@pytest.fixture(scope="module")
def chromium():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if path is None:
        pytest.skip("The page tests need Chromium on PATH (on Debian: apt-get install chromium).")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        # Playwright would turn off the throttling of a page's address, which people's browsers have.
        yield playwright.chromium.launch(
            executable_path=path,
            args=["--disable-gpu", "--disable-quic"],
            ignore_default_args=["--disable-ipc-flooding-protection"],
        )


@pytest.fixture
def browser(chromium):
    """An offline page. A script error on it fails the test."""
    page = chromium.new_page(offline=True, viewport={"width": 1280, "height": 900})
    errors = []
    page.on("pageerror", lambda error: errors.append(error))
    yield page
    page.close()
    assert not errors
