"""What a cluster allows a job: addresses, memory and a worker's threads."""

import os
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
import torch
import veritrait as vt
from distributed import Client, LocalCluster
from scans import scan, scan_flags
from veritrait import InputError
from veritrait.imputation import model
from veritrait.runtime.resources import Resources, available_mebibytes, load_torch

IN_PYTHON = """
import polars, veritrait as vt
prefix, out = sys.argv[3], sys.argv[-1]
vt.scan(prefix, f"{prefix}.pheno.tsv", covar=f"{prefix}.covar.tsv", out=out, threads=64)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit")
@pytest.mark.parametrize("script", ["import veritrait.__main__", IN_PYTHON], ids=["cli", "python"])
def test_a_scan_works_within_2_gb_of_addresses(script, prefix, tmp_path):
    limit = "import resource, sys; resource.setrlimit(resource.RLIMIT_AS, [2 * 10**9] * 2)\n"
    flags = [*scan_flags(prefix), "--threads", "64", "--out", tmp_path / "r"]
    environment = {name: value for name, value in os.environ.items() if "THREADS" not in name}
    subprocess.run([sys.executable, "-c", limit + script, *flags], env=environment, check=True)
    scan(prefix, filters=vt.Filters(), out=tmp_path / "free")
    assert (tmp_path / "r.y.tsv").read_bytes() == (tmp_path / "free.y.tsv").read_bytes()


def test_torch_that_does_not_fit_is_a_plain_error(monkeypatch):
    monkeypatch.setattr("resource.getrlimit", lambda _: [2 * 10**9] * 2)
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(InputError, match="ulimit -v"):
        load_torch()


def test_the_default_memory_is_within_the_limit_on_addresses(monkeypatch):
    monkeypatch.setattr("resource.getrlimit", lambda _: [1500 * 2**20] * 2)
    assert 0 < available_mebibytes() < 1500


@pytest.mark.parametrize(
    ("variables", "mebibytes"),
    [
        ({"MEM_PER_CPU": 100, "CPUS_ON_NODE": 8}, 800),
        ({"MEM_PER_CPU": 100, "CPUS_ON_NODE": 8, "CPUS_PER_TASK": 2}, 200),
        ({"MEM_PER_NODE": 300, "CPUS_ON_NODE": 8}, 300),
    ],
)
def test_slurms_memory_is_that_of_all_the_tasks_cpus(variables, mebibytes, monkeypatch):
    monkeypatch.setattr(os, "environ", {f"SLURM_{x}": str(n) for x, n in variables.items()})
    assert available_mebibytes() == mebibytes


@pytest.fixture(scope="module")
def client():
    """One worker of two threads, in this process so that it can be watched."""
    settings = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 60}
    with (
        LocalCluster(
            n_workers=1, threads_per_worker=2, processes=False, protocol="tcp://", **settings
        ) as cluster,
        Client(cluster, set_as_default=False) as connected,
    ):
        yield connected


@pytest.fixture
def large_node(monkeypatch):
    for module in ["runtime.resources", "imputation.source"]:
        monkeypatch.setattr(f"veritrait.{module}.available_threads", lambda: 64)


def test_a_dask_task_takes_its_share_of_the_worker(client, large_node):
    assert Resources.of().threads == 64
    assert client.submit(Resources.of).result().threads == 1
    assert client.submit(Resources.of, 4).result().threads == 4
    assert client.submit(available_mebibytes).result() <= available_mebibytes() / 2


def test_draws_share_one_copy_of_the_table_and_the_workers_threads(client, large_node, monkeypatch):
    tables = []
    threads = []

    def watched(table, *arguments, fit=model.fit, **options):
        tables.append(table)
        return fit(table, *arguments, **options, advance=count_threads)

    def count_threads(_):
        threads.append(torch.get_num_threads())

    values = np.random.default_rng(0).normal(size=(100, 3))
    table = pl.DataFrame(np.where(values > 1, np.nan, values), nan_to_null=True)
    monkeypatch.setattr(model, "fit", watched)
    monkeypatch.setattr(Resources, "of", lambda *_: Resources(1))
    drawn = vt.impute(table, draws=3, effort=0.01, executor=client.get_executor()).draws
    assert len(tables) == 3
    assert all(received is tables[0] for received in tables)
    assert set(threads) == {2}
    assert drawn.drop_nulls().shape == (100, 9)
