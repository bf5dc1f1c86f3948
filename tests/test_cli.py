import json
import re
import subprocess
import sys
import threading
from pathlib import Path

import pandas as pd
import pytest

import tracewire as tw
from tracewire.bench import running
from tracewire.bench.grid import load_grid, shipped_grids


def test_infer_says_what_it_read_and_score_gives_json(command, chain_file):
    status, out, err = command("infer", chain_file, "--out", "net", "--method", "granger", "--order", 2, "--fdr", 0.01)
    assert status == 0 and "4 nodes, 1 trajectory of 600 steps" in err and "no time column" in err
    assert re.search(r"^\s+a ->\s+b\s+edge\s", out, re.MULTILINE)
    assert tw.load("net").provenance["options"]["order"] == 2 and "1%" in tw.load("net").rule
    assert not Path("net/checkpoint").exists()
    status, out, _ = command("score", "net", "truth.csv", "--json")
    assert status == 0 and [json.loads(out)[name] for name in ("auroc", "auprc", "early_precision")] == [1, 1, 1]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("infer absent.csv --out net", "absent.csv"),
        ("infer chain.csv", "--out"),
        ("infer --out net", "file"),
        ("infer chain.csv --out net --colour", "--colour"),
        ("infer chain.csv --out net --restarts 2", "auto has no option"),
        ("infer chain.csv --out net --lags 0", "lags"),
        ("infer chain.csv --out net --preset paper", "no preset"),
        ("infer chain.csv --out net --sources x,y", '"x"'),
        ("infer chain.csv --out net --by colour", "colour"),
        ("infer chain.csv --out net --truth absent.csv", "absent.csv"),
        ("infer chain.csv --out net --scheduler tcp://127.0.0.1:bad", "scheduler"),
        ("score net truth.csv", "no result"),
        ("simulate pendulum --out x.csv", "springs"),
        ("bench absent.toml", "absent.toml"),
    ],
)
def test_bad_input_is_one_line_and_status_2(command, chain_file, words, cause):
    status, out, err = command(*words.split())
    assert (status, out) == (2, "")
    assert err.splitlines()[-1].startswith("error: ") and cause in err.splitlines()[-1]


def test_an_unwritable_out_is_found_before_the_fit(command, chain_file, monkeypatch):
    monkeypatch.setattr(tw.Auto, "fit", lambda *_: pytest.fail("the fit began"))
    status, _, err = command("infer", chain_file, "--out", chain_file / "net")
    assert status == 2 and "cannot write" in err


@pytest.mark.parametrize(
    ("words", "unused"),
    [
        (["--help"], {"pandas", "scipy"}),
        (["infer", "--help"], {"pandas", "scipy"}),
        (["infer", "chain.csv", "--out", "net"], set()),
    ],
)
def test_only_what_is_used_is_imported(chain_file, words, unused):
    program = f"import sys, tracewire.cli as c; assert c.main({words}) == 0; print(*sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", program], cwd=chain_file.parent, capture_output=True, text=True, check=True
    )
    heavy = {"jax", "dask", "distributed", "matplotlib", "sklearn", "networkx", "anndata", "openpyxl"}
    assert not set(done.stdout.splitlines()[-1].split()) & (heavy | unused)


def test_bench_runs_a_grid(command, chain_file):
    Path("grid.toml").write_text(
        'seeds = [0, 1]\nmethods = ["auto", { name = "granger", label = "order 1", order = 1 }]\n'
        '[[data]]\npath = "chain.csv"\ntruth = "truth.csv"\nsteps = [7, 600]\npublished = { auto = 12.5 }\n'
    )
    status, out, err = command("bench", "grid.toml", "--data", ".", "--out", "found")
    cells = pd.read_csv("found/cells.csv")
    assert status == 0 and len(cells) == 8 and (cells.query("steps == 600").auroc == 1).all()
    assert "| chain | 600 | auto | 100.0 ± 0.0 | 12.5 |" in out and "granger needs" in err
    assert Path("found/curves.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("data", "said"),
    [
        ('[[data]]\nsystem = "var"\nsteps = 7', "no cell could be run: granger needs"),
        ('[data.first]\nsystem = "var"', "under [[data]]"),
        ('data = ["var"]', "under [[data]]"),
    ],
)
def test_a_grid_of_which_nothing_can_run_fails_and_says_why(command, data, said):
    Path("grid.toml").write_text(f'methods = ["granger"]\n{data}\n')
    status, _, err = command("bench", "grid.toml", "--jobs", "1")
    assert status == 2 and said in " ".join(err.split())


def test_on_a_gpu_the_cells_of_a_grid_take_turns_in_one_process(command, monkeypatch):
    run_cell, places = running.run_cell, []

    def noting_its_place(device, cell):
        places.append((device, threading.get_ident()))
        return run_cell(device, cell)

    monkeypatch.setattr(running, "run_cell", noting_its_place)
    Path("grid.toml").write_text('seeds = [0, 1, 2, 3]\nmethods = ["granger"]\n[[data]]\nsystem = "var"\n')
    assert command("bench", "grid.toml", "--device", "gpu")[0] == 0
    assert places == 4 * [("gpu", places[0][1])]


@pytest.mark.parametrize("grid", shipped_grids())
def test_every_shipped_grid_expands(grid, tmp_path):
    for name in ("sim1.mat", "sim2.mat", "sim3.mat", "prices.csv", "gene800_Spellman.csv", "case.npz"):
        (tmp_path / name).touch()
    assert load_grid(grid, tmp_path)[1]
