"""A study in stages and shards gives the bytes of one run."""

import gc
import json
import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import polars as pl
import pytest
import veritrait as vt
from designs import LINEAR
from interruptions import interrupted
from polars.testing import assert_frame_equal
from veritrait.association import scanner
from veritrait.association.formats import TableWriter
from veritrait.runtime import checkpoints, page_files
from veritrait.study import conclude, scan, trials

MODEL = {
    "samples": 700,
    "genotypes": {"variants": 1500, "maf": [0.005, 0.5], "chromosomes": 3, "missing": 0.01},
    "variant_sets": {"target": 4, "other": 4},
    "traits": {
        "age": {"role": "covariate"},
        "Y": {"variants": ["target"], "heritability": 0.5},
        "D": {"parents": {"Y": 0.7}, "prevalence": 0.3},
        "B": {"variants": ["other"], "heritability": 0.5, "parents": {"Y": 0.6}, "copies": 2},
    },
    "missing": [{"traits": ["Y", "D"], "share": 0.5, "together": False}],
}


@pytest.fixture(scope="module", autouse=True)
def without_pages():
    """Drawing them would take most of the time."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("veritrait.workflows.run.render", lambda study, _: study.target)
        yield


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("stages") / "c"
    vt.simulate(MODEL, out=prefix)
    return prefix


def run(prefix, out, target="Y,D", **options):
    options = {"covar": f"{prefix}.covar.tsv", "proxy": "B1,B2", "mixed": False} | options
    return vt.run(prefix, options.pop("pheno", f"{prefix}.pheno.tsv"), target, out=out, **options)


def tables(folder):
    paths = [path for path in folder.glob("*.*") if path.suffix not in (".json", ".html")]
    return {path.name: path.read_bytes() for path in [*paths, *folder.glob("individual/*.tsv")]}


def counts(folder):
    record = json.loads((folder / "run.json").read_text())
    return record["counts"], record["dropped"], record["results"]["targets"]


@pytest.fixture(scope="module")
def whole(cohort):
    run(cohort, cohort.parent / "whole")
    return cohort.parent / "whole"


@pytest.fixture
def small_batches(monkeypatch):
    """Several batches, pages and checkpoints, even in this cohort."""
    monkeypatch.setattr(scanner, "VARIANTS_PER_BATCH", 256)
    monkeypatch.setattr(page_files, "PAGE", 400)
    monkeypatch.setattr(checkpoints, "LEAST_SECONDS", 0)
    monkeypatch.setattr(checkpoints, "PATIENCE", 0)


def test_shards_need_neither_the_tables_nor_torch(cohort, whole, cli, tmp_path):
    for suffix in ("pheno.tsv", "covar.tsv"):
        shutil.copy(f"{cohort}.{suffix}", tmp_path / suffix)
    flags = ["run", "--bfile", cohort, "--target", "Y,D", "--proxy", "B1,B2", "--no-mixed"]
    flags += ["--pheno", tmp_path / "pheno.tsv", "--covar", tmp_path / "covar.tsv"]
    flags += ["--out", (out := tmp_path / "out")]
    assert "first run `--stage fit`" in cli(*flags, "--stage", "scan", fails=True)
    cli(*flags, "--stage", "fit")
    for path in tmp_path.glob("*.tsv"):
        path.unlink()
    said = cli(*flags, "--stage", "scan", "--shard", "3/3", env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert "torch" not in {line.split("|")[-1].strip() for line in said.splitlines()}
    cli(*flags, "--stage", "scan", "--shard", "1/3")
    assert "1 of 3 shards are missing" in cli(*flags, "--stage", "conclude", fails=True)
    cli(*flags, "--stage", "scan", "--shard", "2/3")
    cli(*flags, "--stage", "conclude")
    assert len(tables(out)) > 14
    assert tables(out) == tables(whole)
    assert counts(out) == counts(whole)
    assert counts(out)[1]["variants failing --maf"] > 0
    private = [path for path in (out / "individual").rglob("*") if path.is_file()]
    assert {path.stat().st_mode & 0o077 for path in private} == {0}


@pytest.mark.parametrize(
    "options",
    [
        {"mixed": True, "filters": vt.Filters(chr="1,2", maf=0.4)},
        {"format": "parquet", "validate": True},
        {"format": "gwas-ssf"},
    ],
    ids=["mixed", "parquet", "gwas-ssf"],
)
def test_an_executor_writes_the_same_bytes(cohort, tmp_path, options):
    studies = run(cohort, tmp_path / "one", **options)
    with ThreadPoolExecutor(1) as pool:
        run(cohort, tmp_path / "many", executor=pool, shards=2, **options)
    assert tables(tmp_path / "many") == tables(tmp_path / "one")
    (written,) = (tmp_path / "one").glob("D.corrected.*")
    fitted = studies["D"].corrected.drop_nulls("BETA")
    read = vt.read_sumstats(written).drop_nulls("BETA")
    assert_frame_equal(read["BP", "BETA", "SE"], fitted["BP", "BETA", "SE"], rel_tol=1e-8)


def test_targets_that_are_concluded_side_by_side_give_the_same_bytes(cohort, tmp_path):
    for threads in (1, 3):
        run(cohort, tmp_path / str(threads), threads=threads)
    assert tables(tmp_path / "1") == tables(tmp_path / "3")
    assert counts(tmp_path / "1") == counts(tmp_path / "3")


def test_the_least_memory_gives_the_same_bytes(cohort, whole, tmp_path, notes):
    with pytest.raises(vt.InputError, match=r"need \d+$") as refusal:
        run(cohort, tmp_path, memory=1)
    run(cohort, tmp_path, memory=int(str(refusal.value).split()[-1]))
    assert len(list(tmp_path.glob("individual/stages/targets.*"))) == 2
    assert tables(tmp_path) == tables(whole)


def test_the_memory_that_a_refusal_names_is_enough_with_the_whole_genome_model(tmp_path):
    vt.simulate(MODEL, samples=4000, out=tmp_path / "c")
    fit = partial(run, tmp_path / "c", tmp_path / "out", "Y", mixed=True, stage="fit")
    with pytest.raises(vt.InputError, match=r"need \d+$") as refusal:
        fit(memory=1)
    least = int(str(refusal.value).split()[-1])
    with pytest.raises(vt.InputError, match=rf"need {least}$"):
        fit(memory=least - 2)
    fit(memory=least)


def test_stages_refuse_what_was_not_fitted(cohort, tmp_path):
    pheno = tmp_path / "pheno.tsv"
    shutil.copy(f"{cohort}.pheno.tsv", pheno)
    out = tmp_path / "out"
    run(cohort, out, pheno=pheno, stage="fit")
    for options, message in [
        ({"seed": 1}, "--seed is 1 here"),
        ({"proxy": "B2,B1"}, "--proxy is 'B2,B1' here"),
        ({"filters": vt.Filters(maf=0.1)}, "not those that the study was fitted with"),
        ({"filters": vt.Filters(remove=["s1"])}, "not those that the study was fitted with"),
    ]:
        with pytest.raises(vt.InputError, match=message):
            run(cohort, out, pheno=pheno, stage="scan", **options)
    with pytest.raises(vt.InputError, match="no finished shard"):
        run(cohort, out, pheno=pheno, stage="conclude")
    run(cohort, out, pheno=pheno, stage="scan", shard="1/2")
    run(cohort, out, pheno=pheno, stage="scan", shard="2/2")

    pheno.write_text("".join(pheno.read_text().splitlines(True)[:-1]))
    with pytest.raises(vt.InputError, match="--pheno has changed"):
        run(cohort, out, pheno=pheno, stage="conclude")
    run(cohort, out, pheno=pheno, stage="fit")
    with pytest.raises(vt.InputError, match="fitted again"):
        run(cohort, out, pheno=pheno, stage="conclude")
    run(cohort, out, pheno=pheno, stage="scan", shard="1/2")
    with pytest.raises(vt.InputError, match="does not match"):
        run(cohort, out, pheno=pheno, stage="conclude")
    assert not list(out.glob("*.tsv"))


def test_genotypes_that_are_edited_where_no_check_looks_are_scanned_again(
    cohort, tmp_path, monkeypatch
):
    monkeypatch.setattr(trials, "CHECKED_VARIANTS", 500)
    monkeypatch.setattr("veritrait.runtime.digests.SAMPLE_BYTES", 1)
    for path in cohort.parent.glob("c.*"):
        shutil.copy(path, tmp_path)
    study = partial(run, tmp_path / "c", tmp_path / "out", "Y", proxy="B1")
    before = study().proxy
    with (tmp_path / "c.bed").open("r+b") as bed:
        bed.seek(3 + MODEL["samples"] // 4)
        bed.write(b"\xaa")
    study(stage="scan")
    after = study(stage="conclude").proxy
    assert (before["BETA"] != after["BETA"]).arg_true().to_list() == [1]
    study(stage="fit")
    with pytest.raises(vt.InputError, match="fitted again"):
        study(stage="conclude")


def test_each_stage_resumes_where_it_was_killed(cohort, tmp_path, monkeypatch, small_batches):
    monkeypatch.setattr(trials, "CHECKED_VARIANTS", 500)
    monkeypatch.setattr("veritrait.study.fit.MOST_AT_ONCE", 1)
    run(cohort, tmp_path / "whole")
    fits = interrupted(monkeypatch, trials, "plan_scans", 2)
    batches = interrupted(monkeypatch, scan, "append_scans", 8)
    pages = interrupted(monkeypatch, TableWriter, "append", 34)
    for _ in range(3):
        with pytest.raises(KeyboardInterrupt):
            run(cohort, tmp_path / "out")
        assert not list((tmp_path / "out").glob("*.tsv"))
    run(cohort, tmp_path / "out")
    assert tables(tmp_path / "out") == tables(tmp_path / "whole")
    assert counts(tmp_path / "out") == counts(tmp_path / "whole")
    # Only the step that was under way is done twice. There are 6 batches, of 2 targets' 4 tables.
    assert len(fits) == 2 + 1
    assert len(batches) <= 6 * 2 + 2
    assert len(pages) <= 6 * 2 * 4 + 4


@pytest.mark.parametrize("is_written", [False, True])
def test_long_tables_stay_on_disk_until_they_are_used(
    cohort, whole, tmp_path, monkeypatch, small_batches, is_written
):
    monkeypatch.setattr(conclude, "HELD_BYTES", 0)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    out = tmp_path / "out" if is_written else None
    study = run(cohort, out, "Y", proxy="B1")
    written = pl.read_csv(whole / "Y.filled.tsv", separator="\t", null_values="NA")
    assert_frame_equal(study.filled.drop("CHR"), written.drop("CHR"), check_dtypes=False)
    lazy = study.table("proxy")
    assert_frame_equal(lazy.filter(CHR="2").collect(), study.proxy.filter(CHR="2"))
    assert_frame_equal(lazy.select("SE", "BP").head(300).collect(), study.proxy["SE", "BP"][:300])
    copy = pickle.loads(pickle.dumps(study))
    if is_written:
        run(cohort, out, "Y", proxy="B2")
        with pytest.raises(vt.InputError, match="removed or replaced"):
            study.corrected.head()
    else:
        assert not list(tmp_path.rglob("targets.*"))
        del study, lazy
        gc.collect()
        assert not list(tmp_path.iterdir())
    assert len(copy.corrected) == len(written)


def test_mistakes_are_reported_before_anything_is_trained(cohort, tmp_path):
    class Untrainable:
        def fit(self, table):
            raise AssertionError("training has started")

    (tmp_path / "D.proxy.tsv").write_text("mine")
    for options, message in [
        ({}, "D.proxy.tsv would be replaced"),
        ({"format": "csv"}, "--format 'csv'"),
        ({"stage": "all"}, "--stage 'all'"),
        ({"shard": "1/2"}, "--shard goes with --stage scan"),
        ({"shards": 2}, "--shards needs --scheduler"),
        ({"format": "parquet", "memory": 5}, "--memory is 5"),
        ({"format": "parquet", "model_genotypes": tmp_path / "absent"}, "absent"),
    ]:
        with pytest.raises((vt.InputError, FileNotFoundError), match=message):
            run(cohort, tmp_path, proxy=None, imputer=Untrainable(), **options)


def test_a_target_that_fails_leaves_the_others_as_they_are_alone(cohort, tmp_path):
    class Fussy:
        def fit(self, table):
            if set(table[:, 0][table[:, 0] >= 0]) == {0, 1}:
                raise ArithmeticError("no binary targets")
            self.fitted = pickle.loads(pickle.dumps(LINEAR))
            self.fitted.fit(table)

        def transform(self, table):
            return self.fitted.transform(table)

    table = pl.read_csv(f"{cohort}.pheno.tsv", separator="\t", null_values="NA")
    table = table.with_columns(rare=pl.when(pl.int_range(pl.len()) < 50).then("B1"))
    options = {"pheno": table, "proxy": None, "inputs": "B1,B2"}
    with pytest.warns(vt.InputWarning, match="is left out"):
        studies = run(cohort, tmp_path, "rare,D,Y", imputer=Fussy(), **options)
    assert list(studies) == ["Y"]
    assert "only 50 genotyped samples" in studies.failures["rare"]
    assert "no binary targets" in studies.failures["D"]
    assert studies["Y"].corrected.equals(
        run(cohort, None, "Y", imputer=LINEAR, **options).corrected
    )
    overview = pl.read_csv(tmp_path / "overview.tsv", separator="\t", null_values="NA")
    assert overview["TARGET"].to_list() == ["rare", "D", "Y"]
    assert overview["CONFIRMED"].to_list() == [None, None, studies["Y"].verdicts()["confirmed"]]
    assert "no binary targets" in (tmp_path / "report.html").read_text()
    assert not list(tmp_path.glob("D.*"))
    with pytest.warns(vt.InputWarning), pytest.raises(vt.InputError, match="none of the 2 targets"):
        run(cohort, None, "rare,D", imputer=Fussy(), **options)
