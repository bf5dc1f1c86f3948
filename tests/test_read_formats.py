import anndata
import h5py
import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse

import tracewire as tw
from tracewire.io.networks import read_names, read_network

VALUES = np.random.default_rng(0).normal(size=(3, 8, 4, 1))
NODES = ["G1", "G2", "G3", "YAL-4"]
TRUTH = np.zeros((4, 4), bool)
TRUTH[[0, 2], [1, 0]] = True


def test_numpy_files(tmp_path):
    np.save(tmp_path / "a.npy", VALUES[..., 0])
    np.savez(tmp_path / "b.npz", values=VALUES, truth=TRUTH, nodes=NODES)
    np.savez(tmp_path / "c.npz", first=VALUES, second=-VALUES)
    np.testing.assert_array_equal(tw.read(tmp_path / "a.npy").trajectories, VALUES)
    assert tw.read(tmp_path / "b.npz").nodes == NODES
    np.testing.assert_array_equal(tw.read(tmp_path / "c.npz", variable="second").trajectories, -VALUES)
    with pytest.raises(tw.DataError, match="--variable"):
        tw.read(tmp_path / "c.npz")


@pytest.mark.parametrize("name", ["a.npy", "a.npz", "a.pkl"])
def test_a_pickle_is_never_loaded(tmp_path, name):
    with (tmp_path / name).open("wb") as file:
        (np.savez if name.endswith("z") else np.save)(file, np.array([[{}, {}], [{}, {}]], dtype=object))
    with pytest.raises(tw.DataError, match="pickle"):
        tw.read(tmp_path / name)


@pytest.mark.parametrize("ending", ["npy", "npz", "mat", "xlsx", "parquet", "h5ad", "csv.gz"])
def test_a_damaged_file_is_named(tmp_path, ending):
    (tmp_path / f"bad.{ending}").write_bytes(b"PK\x03\x04 not what its name says" * 9)
    with pytest.raises(tw.DataError, match=f"bad.{ending}"):
        tw.read(tmp_path / f"bad.{ending}")


def test_netsim_and_other_matlab_files(tmp_path):
    net = np.tile(0.4 * TRUTH - np.eye(4), (3, 1, 1))
    scipy.io.savemat(tmp_path / "sim.mat", {"ts": VALUES.reshape(24, 4), "Nsubjects": 3, "Ntimepoints": 8, "net": net})
    np.testing.assert_array_equal(tw.read(tmp_path / "sim.mat").trajectories, VALUES)
    np.testing.assert_array_equal(read_network(tmp_path / "sim.mat", NODES, "truth")[0], TRUTH)
    with h5py.File(tmp_path / "new.mat", "w", userblock_size=512) as file:
        file["bold"] = VALUES[0, :, :, 0].T
    with (tmp_path / "new.mat").open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
    np.testing.assert_array_equal(tw.read(tmp_path / "new.mat", variable="bold").trajectories, VALUES[:1])


def test_nri_arrays(tmp_path):
    position, velocity = np.random.default_rng(0).normal(size=(2, 3, 8, 2, 5))
    np.save(tmp_path / "loc_train.npy", position)
    np.save(tmp_path / "vel_train.npy", velocity)
    for source in (tmp_path / "vel_train.npy", sorted(tmp_path.iterdir())):
        found = np.stack(tw.read(source).trajectories)
        assert found.shape == (3, 8, 5, 4)
        np.testing.assert_array_equal(found[1, 2, 3], [*position[1, 2, :, 3], *velocity[1, 2, :, 3]])


def test_dream_bids_and_afni_text(tmp_path):
    runs = [
        "".join(f"{10.0 * step}\t" + "\t".join(map(str, row)) + "\n" for step, row in enumerate(run))
        for run in VALUES[..., 0]
    ]
    (tmp_path / "dream.tsv").write_text('"Time"\t"G1"\t"G2"\t"G3"\t"G4"\n\n' + "\n".join(runs))
    np.testing.assert_allclose(tw.read(tmp_path / "dream.tsv").trajectories, VALUES)
    (tmp_path / "sub-01_timeseries.tsv").write_text("roi1\troi2\nn/a\t2.5\n1\t-3\n0.5\t7\n")
    np.testing.assert_array_equal(
        tw.read(tmp_path / "sub-01_timeseries.tsv").trajectories[0][:2, :, 0], [[np.nan, 2.5], [1, -3]]
    )
    np.savetxt(tmp_path / "roi.1D", VALUES[0, :, :, 0], "%15.10f", header='<matrix\n ni_type = "4*double"\n>')
    np.testing.assert_allclose(tw.read(tmp_path / "roi.1D").trajectories, VALUES[:1], atol=1e-9)


def test_single_cells_are_ordered_along_each_branch_and_binned(tmp_path):
    time, on_first = np.tile(np.arange(20.0), 2), np.arange(40) < 20
    cells = pd.DataFrame({"up": time, "branchy": 100.0 * on_first}, [f"c{k}" for k in range(40)])
    branches = pd.DataFrame({"PseudoTime1": cells.up.where(on_first), "PseudoTime2": cells.up.where(~on_first)})
    cells.sample(frac=1, random_state=0).T.to_csv(tmp_path / "ExpressionData.csv")
    branches.sample(frac=1, random_state=1).to_csv(tmp_path / "PseudoTime.csv", na_rep="NA")
    notes = pd.DataFrame({"dpt_pseudotime": time, "branch": np.where(on_first, "A", "B")}, cells.index)
    anndata.AnnData(scipy.sparse.csr_matrix(cells), notes, pd.DataFrame(index=cells.columns)).write_h5ad(
        tmp_path / "a.h5ad"
    )
    expected = [[[mean, level] for mean in (2, 7, 12, 17)] for level in (100, 0)]
    for source in (tmp_path, tmp_path / "ExpressionData.csv", tmp_path / "a.h5ad"):
        series = tw.read(source, bins=4)
        assert series.nodes == ["up", "branchy"]
        np.testing.assert_allclose(np.stack(series.trajectories)[..., 0], expected)


@pytest.mark.parametrize(
    "content",
    [
        "G1,G2\nG3,G1\n",
        "G1 G2\r\n\r\nG3 G1\r\nG3 G1\r\nG2 G2\r\n",
        "upstream;downstream\ng1; g2\ng3; g1\n",
        "Known links\n\nTarget,Source\nG2,G1\nG1,G3\n",
        "x,y\nG1,G2\nG3,G1\n",
        ",source,target\n0,G1,G2\n1,G3,G1\n",
        "G1\tG2\t1\nG3\tG1\t1\nG2\tG1\t0\nG1\tG3\t0\n",
        "G1\tG2\t\r\nG3\tG1\t\r\n",
        "Gene1,Gene2,Type\nG1,G2,-\nG3,G1,+\nG2,G2,+\n",
        "source,target,lag\nG1,G2,0\nG3,G1,2\n",
        "source,target,score,selected\nG1,G2,3,True\nG3,G1,2,True\nG2,G3,1,False\n",
        "G1 -> G2\nG3 -> G1\n",
        "Graph Nodes:\nG1,G2,G3\n\nGraph Edges:\n1. G1 --> G2\n2. G1 <-- G3\n",
        ",G3,G2,G1\nG1,0,-0.5,0\nG2,0,0,0\nG3,0,0,1\n",
        '"G1" "G2" "G3"\n"G1" FALSE TRUE FALSE\n"G2" FALSE FALSE FALSE\n"G3" TRUE FALSE FALSE\n',
        "G1,G2,G3\n0,1,0\n0,0,0\n1,0,0\n",
        "0 1 0 0\n0 0 0 0\n1 0 0 0\n0 0 0 0\n",
    ],
)
def test_every_layout_of_a_known_network(tmp_path, content):
    (tmp_path / "truth.txt").write_bytes(content.encode())
    np.testing.assert_array_equal(read_network(tmp_path / "truth.txt", NODES, "truth")[0], TRUTH)


def test_known_networks_in_memory():
    pairs, frame = [("G1", "G2"), ("G3", "G1")], pd.DataFrame(TRUTH, NODES, NODES)
    for given in (TRUTH, TRUTH.tolist(), pairs, nx.DiGraph(pairs), frame.iloc[::-1], pd.DataFrame(pairs)):
        np.testing.assert_array_equal(read_network(given, NODES, "truth")[0], TRUTH)


def test_column_numbers_are_no_edge():
    edges, _ = read_network(pd.DataFrame([(2, 0)]), ["0", "1", "2"], "truth")
    assert np.argwhere(edges).tolist() == [[2, 0]]


def test_names_that_match_no_node_are_reported(tmp_path):
    edges, doubts = read_network([("G1", "YAL4"), ("G1", "G9")], NODES, "truth")
    assert np.argwhere(edges).tolist() == [[0, 3]] and '"G9"' in doubts[0] and '"YAL4"' in doubts[1]
    with pytest.raises(tw.DataError, match="no edge joins"):
        read_network([("x", "y")], NODES, "truth")
    (tmp_path / "regulators.txt").write_text("G3\nG7\nG1\n")
    for given in (tmp_path / "regulators.txt", "G3, G7,G1"):
        named, doubts = read_names(given, NODES, "sources")
        assert named.tolist() == [True, False, True, False] and '"G7"' in doubts[0]
