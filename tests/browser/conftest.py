import os
import subprocess
import sys

import filelock
import pytest
from support import ROOT, rnnbook


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    """The site, built once for all workers by a wheel that is installed outside the checkout."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "site"
    with filelock.FileLock(folder.with_suffix(".lock")):
        if not (folder / "html").exists():
            install = ["install", "--quiet", "--no-deps", "--no-build-isolation", "--no-index", "--upgrade"]
            subprocess.run(
                [sys.executable, "-m", "pip", *install, "--target", folder / "lib", ROOT], check=True
            )
            assert (folder / "lib/helpers/_source/_toc.yml").exists()
            done = rnnbook("build", "--stored", "--out", "html", cwd=folder / "lib")
            assert done.returncode == 0, done.stderr
            (folder / "lib/html").rename(folder / "html")
    return folder / "html"


@pytest.fixture
def visit(browser):
    """Open a page. An outside request, a failed one or a script error fails the test."""
    contexts, problems = [], []

    def guard(route):
        if route.request.url.startswith(("file:", "http://127.0.0.1:")):
            return route.continue_()
        problems.append(f"outside request: {route.request.url}")
        return route.abort()

    def open_page(address, width=1280, theme="light", strict=True, **options):
        contexts.append(
            browser.new_context(viewport={"width": width, "height": 900}, color_scheme=theme, **options)
        )
        contexts[-1].route("**/*", guard)
        page = contexts[-1].new_page()
        if strict:
            page.on("pageerror", lambda error: problems.append(f"script error: {error}"))
            page.on("requestfailed", lambda request: problems.append(f"failed: {request.url}"))
        page.goto(address if isinstance(address, str) else address.as_uri())
        return page

    yield open_page
    found = list(problems)
    for context in contexts:
        context.close()
    assert not found
