"""Shards, executors, restarts, full disks, forks and memory limits."""

import json
import multiprocessing
import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest
import veritrait as vt
from distributed import Client, LocalCluster
from polars.testing import assert_frame_equal
from veritrait.association import groups, scanner
from veritrait.runtime import checkpoints
from veritrait.runtime.resources import available_mebibytes

MODEL = {
    "samples": 3000,
    "genotypes": {
        "variants": 2000,
        "maf": [0.005, 0.5],
        "ld": True,
        "chromosomes": 5,
        "missing": 0.01,
    },
    "variant_sets": {"causal": 10, "huge": 1},
    "traits": {
        "PC": {"role": "covariate", "copies": 2},
        "y": {"variants": ["causal"], "heritability": 0.3},
        "extreme": {"variants": ["huge"], "heritability": 0.8},
        "case": {"variants": ["causal"], "heritability": 0.3, "prevalence": 0.1},
    },
    "missing": [{"traits": ["y"], "share": 0.2}],
}


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("cohort") / "c"
    cohort = vt.simulate(MODEL, out=prefix)
    vt.scan(prefix, cohort.phenotypes, pheno_name="y", out=prefix)
    return prefix


def scan(prefix, **options):
    options = {"covar": f"{prefix}.covar.tsv", "filters": vt.Filters(maf=0.02)} | options
    return vt.scan(prefix, f"{prefix}.pheno.tsv", **options)


COMMANDS = {
    "scan": scan,
    "plink2": lambda prefix, **x: scan(prefix, format="plink2", **x),
    "parquet": lambda prefix, **x: scan(prefix, format="parquet", **x),
    "mixed": lambda prefix, **x: scan(prefix, mixed=True, **x),
    "clump": lambda prefix, **x: vt.clump(
        prefix, f"{prefix}.y.tsv", clumping=vt.Clumping(p1=0.1), **x
    ),
    "score": lambda prefix, **x: vt.score(prefix, weights=f"{prefix}.y.tsv", **x),
    "ldscore": vt.ldscore,
    "kinship": lambda prefix, **x: vt.kinship(
        prefix, king_table_filter=0.15, king_cutoff=0.15, **x
    ),
}


def tables(folder):
    """Every output but the records and the shards."""
    paths = (x for x in folder.iterdir() if x.suffix != ".json" and ".shard" not in x.name)
    return {path.name: path.read_bytes() for path in paths}


def counts(folder):
    (record,) = (x for x in folder.glob("*.json") if ".shard" not in x.name)
    return [json.loads(record.read_text())[key] for key in ("counts", "dropped")]


@pytest.mark.parametrize("name", COMMANDS)
def test_merged_shards_are_one_run_byte_for_byte(prefix, tmp_path, name):
    COMMANDS[name](prefix, out=tmp_path / "whole/r")
    for index in range(1, 8):
        COMMANDS[name](prefix, out=tmp_path / "split/r", shard=f"{index}/7", threads=1 + index % 2)
    assert not tables(tmp_path / "split")
    assert vt.merge(tmp_path / "split/r") == 7
    with ThreadPoolExecutor(2) as pool:
        COMMANDS[name](prefix, out=tmp_path / "pool/r", executor=pool, shards=3)
    assert (
        tables(tmp_path / "whole") == tables(tmp_path / "split") == tables(tmp_path / "pool") != {}
    )
    assert counts(tmp_path / "whole") == counts(tmp_path / "split") == counts(tmp_path / "pool")


def test_more_shards_than_variants_merge_through_the_cli(prefix, cli, tmp_path):
    flags = ["scan", "--bfile", prefix, "--pheno", f"{prefix}.pheno.tsv", "--chr", 1, "--to-bp"]
    flags.append(vt.GenotypeFiles(bfile=prefix).open().variants["BP"][1])
    cli(*flags, "--out", tmp_path / "whole/r")
    for index in (1, 2, 3):
        cli(*flags, "--shard", f"{index}/3", "--out", tmp_path / "split/r")
    cli("merge", tmp_path / "split/r")
    assert tables(tmp_path / "whole") == tables(tmp_path / "split")
    assert "give I/N" in cli(*flags, "--shard", "0/3", "--out", tmp_path / "r", fails=True)


def test_a_missing_repeated_altered_or_mismatched_shard_is_an_error(prefix, tmp_path):
    out = tmp_path / "r"

    def refused(message):
        with pytest.raises(vt.InputError, match=message):
            vt.merge(out)
        assert not tables(tmp_path)

    refused("there is no")
    for index in (1, 3):
        scan(prefix, out=out, shard=(index, 3))
    refused(r"1 of 3 shards are missing or unfinished \(2\)")
    for path in tmp_path.glob("r.shard1of3*"):
        shutil.copy(path, str(path).replace("shard1", "shard2"))
    refused("repeats shard 1/3")
    for change in (
        {"covar_name": "PC1"},
        {"rank_normalise": True},
        {"filters": vt.Filters(maf=0.03)},
    ):
        scan(prefix, out=out, shard=(2, 3), **change)
        refused("does not match")
    scan(prefix, out=out, shard=(2, 3))
    shutil.copy(tmp_path / "r.shard1of3.y.tsv", tmp_path / "r.shard2of3.y.tsv")
    refused("is not the file that shard 2 wrote")
    scan(prefix, out=out, shard=(2, 4))
    refused("split 3 ways and 4 ways")


@pytest.fixture(scope="module")
def slow(tmp_path_factory):
    """The flags of a scan of several blocks, and what it writes."""
    folder = tmp_path_factory.mktemp("slow")
    traits = {"case": {"prevalence": 0.1, "copies": 2}}
    vt.simulate(
        {"samples": 40_000, "genotypes": {"variants": 24_000}, "traits": traits},
        out=folder / "c",
        bed=False,
    )
    vt.scan(folder / "c", folder / "c.pheno.tsv", out=folder / "whole/r")
    flags = ["scan", "--bfile", folder / "c", "--pheno", folder / "c.pheno.tsv", "--threads", 1]
    return flags, folder / "whole"


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.parametrize("signal_number", [signal.SIGKILL, signal.SIGINT])
def test_a_killed_scan_resumes_to_the_same_bytes(slow, cli, tmp_path, signal_number):
    flags = [*map(str, slow[0]), "--out", str(tmp_path / "r")]
    with subprocess.Popen(
        [sys.executable, "-m", "veritrait", *flags], stderr=subprocess.DEVNULL
    ) as child:
        wait_for((tmp_path / ".r.scan.partial/checkpoint").exists)
        with pytest.raises(vt.InputError, match="another process is writing"):
            vt.scan(np.eye(9), np.arange(9.0), out=tmp_path / "r")
        child.send_signal(signal_number)
    assert child.returncode and [path.name for path in tmp_path.iterdir()] == [".r.scan.partial"]
    # As if the kill had come in the middle of a line.
    with (tmp_path / ".r.scan.partial/r.case1.tsv").open("a") as file:
        file.write("1\t12")
    assert "Resuming" in cli(*flags, "--threads", 2)
    assert tables(tmp_path) == tables(slow[1]) and counts(tmp_path) == counts(slow[1])


@pytest.mark.parametrize("format", ["tsv", "parquet"])
def test_only_the_same_scan_is_resumed_and_from_any_block(
    prefix, tmp_path, monkeypatch, notes, format
):
    scan(prefix, out=tmp_path / "whole/r", format=format)
    monkeypatch.setattr(scanner, "FITS_PER_BATCH", 1)
    monkeypatch.setattr(checkpoints, "LEAST_SECONDS", 0)
    monkeypatch.setattr(checkpoints, "PATIENCE", 0)
    monkeypatch.setattr(groups.TraitGroups, "_budget", lambda *_: 1)

    def interrupted(after, **options):
        calls = iter(range(after))
        with pytest.raises(KeyboardInterrupt):
            scan(
                prefix,
                out=tmp_path / "split/r",
                format=format,
                progress=lambda *_: _step(calls),
                **options,
            )

    interrupted(3, covar_name="PC1")
    interrupted(3)
    assert "Resuming" not in notes.text
    interrupted(4)
    scan(prefix, out=tmp_path / "split/r", format=format)
    assert notes.text.count("Resuming") == 2
    assert tables(tmp_path / "split") == tables(tmp_path / "whole")
    assert counts(tmp_path / "split") == counts(tmp_path / "whole")


def _step(calls):
    if next(calls, None) is None:
        raise KeyboardInterrupt


@pytest.mark.parametrize("format", ["tsv", "parquet"])
def test_a_full_disk_is_a_plain_error_and_keeps_the_earlier_output(prefix, tmp_path, format):
    scan(prefix, out=tmp_path / "r", format=format)
    before = tables(tmp_path)
    # Past this limit a write fails with an OS error, as it does on a full disk.
    limited = f"import resource as r; r.setrlimit({resource.RLIMIT_FSIZE}, (20000, 20000)); "
    command = [
        sys.executable,
        "-c",
        limited + "import veritrait.cli as c; c.main()",
        "scan",
        "--quiet",
    ]
    command += ["--bfile", prefix, "--pheno", f"{prefix}.pheno.tsv", "--format", format]
    done = subprocess.run([*command, "--out", tmp_path / "r"], capture_output=True, text=True)
    assert done.returncode == 1 and done.stderr.startswith("Error:") and "too large" in done.stderr
    assert "Traceback" not in done.stderr and tables(tmp_path) == before


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_commands_work_after_fork(prefix, tmp_path):
    cohort, context = vt.simulate(MODEL), multiprocessing.get_context("fork")
    expected = vt.scan(cohort.genotypes, cohort.phenotypes)

    def child():
        found = vt.scan(cohort.genotypes, cohort.phenotypes)
        with pytest.raises(vt.InputError, match="no column 'absent'"):
            scan(prefix, pheno_name="absent")
        os._exit(int(found["BETA"].to_list() != expected["BETA"].to_list()))

    process = context.Process(target=child, daemon=True)
    process.start()
    process.join(60)
    assert process.exitcode == 0
    with ProcessPoolExecutor(2, context) as pool:
        assert_frame_equal(
            vt.scan(cohort.genotypes, cohort.phenotypes, executor=pool, shards=2), expected
        )


@pytest.fixture(scope="module")
def cluster():
    with LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        memory_limit=0,
        silence_logs=60,
    ) as started:
        yield started


def test_a_scan_on_dask_survives_the_death_of_a_worker(cluster, slow, tmp_path):
    flags = [
        *map(str, slow[0]),
        "--scheduler",
        cluster.scheduler_address,
        "--shards",
        "3",
        "--out",
        "r",
    ]
    with (
        Client(cluster) as client,
        subprocess.Popen([sys.executable, "-m", "veritrait", *flags], cwd=tmp_path) as child,
    ):
        workers = client.run(os.getpid)
        wait_for(lambda: len(list(tmp_path.glob(".*.partial/*.tsv"))) == 4)
        os.kill(next(iter(workers.values())), signal.SIGKILL)
        assert child.wait(120) == 0
        assert client.run(os.getpid) != workers
    assert tables(tmp_path) == tables(slow[1]) and len(list(tmp_path.iterdir())) == 3


def test_grids_and_draws_run_on_dask(cluster):
    rng = np.random.default_rng(0)
    x = rng.normal(size=600)
    table = pl.DataFrame({"x": x, "y": x + 0.5 * rng.normal(size=600)})
    hidden = table.with_columns(y=pl.when(pl.int_range(600) % 3 > 0).then("y"))
    with Client(cluster) as client:
        remote = vt.experiment("sibling", replicates=1, executor=client.get_executor()).results
        drawn = vt.impute(hidden, draws=2, effort=0.3, threads=1, executor=client.get_executor())
    assert_frame_equal(remote, vt.experiment("sibling", replicates=1).results)
    errors = drawn.draws.to_numpy()[::3] - x[::3, None]
    assert errors.std(axis=0) == pytest.approx([0.5, 0.5], abs=0.15)
    assert abs(np.corrcoef(errors.T)[0, 1]) < 0.4 and drawn.quality["R2"][1] > 0.6


def test_a_memory_limit_groups_the_traits_and_changes_no_result(tmp_path, notes):
    traits = {"y": {"copies": 150}, "case": {"prevalence": 0.2, "copies": 3}}
    gaps = [{"traits": ["y7", "y140"], "share": 0.3}]
    cohort = vt.simulate(
        {"samples": 20_000, "genotypes": {"variants": 50}, "traits": traits, "missing": gaps}
    )
    whole = vt.scan(cohort.genotypes, cohort.phenotypes)
    assert "groups" not in notes.text
    cohort.phenotypes.write_csv(tmp_path / "p.csv", null_value=".")
    for table in (cohort.phenotypes, tmp_path / "p.csv"):
        assert_frame_equal(vt.scan(cohort.genotypes, table, memory=400), whole, check_exact=True)
    assert "scanned in" in notes.text
    with pytest.raises(vt.InputError, match=r"--memory is 50 MiB.* need \d+"):
        vt.scan(cohort.genotypes, cohort.phenotypes, memory=50)
    spoilt = cohort.phenotypes.with_columns(y150=pl.lit(np.inf))
    with pytest.raises(vt.InputError, match="y150"):
        vt.scan(cohort.genotypes, spoilt, memory=400, progress=lambda *_: pytest.fail("it began"))


def test_defaults_respect_a_slurm_allocation(monkeypatch):
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "1")
    monkeypatch.setenv("SLURM_MEM_PER_CPU", "700")
    assert vt._core.available_threads() == 1 and available_mebibytes() == 700
