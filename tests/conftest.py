import os
import shutil

os.environ.setdefault("OMP_NUM_THREADS", "1")  # tests run side by side
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import pytest
from hypothesis import settings

import helpers
from helpers.storage import cache_dir

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def isolated(tmp_path_factory):
    """A cache of the tests' own, and no downloads. Data that `make book` has fetched is read in place."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RNNBOOK_DATA", os.environ.get("RNNBOOK_DATA") or str(cache_dir() / "data"))
        patch.setenv("RNNBOOK_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("RNNBOOK_OFFLINE", "1")
        patch.setenv("RNNBOOK_BATCH", "1")
        for name in ("RNNBOOK_ADDRESS", "GITHUB_REPOSITORY", "GITHUB_SHA"):
            patch.delenv(name, raising=False)
        yield


@pytest.fixture(scope="session")
def data():
    return helpers.load_dataset("builtin")


@pytest.fixture(scope="session")
def trained(data):
    return lambda cell="gru", **more: helpers.train(
        data, cell, **{"max_epochs": 15, "learning_rate": 0.003, "progress": False} | more
    )


@pytest.fixture(scope="session")
def keras():
    from helpers.networks import backend

    return backend.keras()


@pytest.fixture(scope="module")  # Playwright holds the event loop for as long as it is open
def browser():
    from playwright.sync_api import sync_playwright
    from support import missing

    names = (os.environ.get("RNNBOOK_CHROMIUM", "chromium"), "chromium-browser", "google-chrome")
    path = next(filter(None, map(shutil.which, names)), None)
    if path is None:
        missing("no Chromium was found; install it, or set RNNBOOK_CHROMIUM")
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=path, args=["--disable-gpu", "--disable-quic"])
        yield chromium
        chromium.close()
