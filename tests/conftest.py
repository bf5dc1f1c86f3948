import sys

import pytest
from planted import lagged_chain, table

import tracewire as tw
from tracewire.cli import main


@pytest.fixture
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def command(capsys, monkeypatch, scratch_folder):
    """Run the command line in a scratch folder: gives (status, standard output, standard error)."""

    def run(*words):
        words = [str(word) for word in words]
        monkeypatch.setattr(sys, "argv", ["tracewire", *words])
        return main(words), *capsys.readouterr()

    return run


@pytest.fixture
def chain_file(tmp_path):
    table(lagged_chain()).to_csv(tmp_path / "chain.csv", index=False)
    (tmp_path / "truth.csv").write_text("source,target\na,b\nb,c\nc,d\n")
    return tmp_path / "chain.csv"


@pytest.fixture(scope="session")
def chain_network():
    return tw.infer(table(lagged_chain()))


@pytest.fixture
def read(tmp_path):
    """Reads text or bytes as a file."""

    def read(content, name="data.csv", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tw.read(tmp_path / name, **options)

    return read


@pytest.fixture(scope="module")
def chromium():
    from browsing import installed
    from playwright.sync_api import sync_playwright

    program = installed("chromium", "chromium-browser")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu"])
