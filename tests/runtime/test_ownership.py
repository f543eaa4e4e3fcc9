"""Commands replace and remove only what Veritrait wrote, and leave nothing stale."""

import json
import shutil
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import veritrait as vt
from veritrait.runtime.outputs import Outputs
from veritrait.workflows import demo

MODEL = {
    "samples": 260,
    "genotypes": {"variants": 60, "chromosomes": 2},
    "variant_sets": {"causal": 2},
    "traits": {
        "age": {"role": "covariate"},
        "a": {"variants": ["causal"], "heritability": 0.5},
        "b": {"parents": {"a": 0.8}},
        "x": {"parents": {"a": 0.8}, "copies": 2},
    },
    "missing": [{"traits": ["a", "b"], "share": 0.4}],
}
SMALL = {"traits": {"y": {}}, "samples": 20}
THEIRS = b"a user's only copy\n"

pytestmark = pytest.mark.usefixtures("cohort")


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("original")
    vt.simulate(MODEL, out=folder / "c", threads=1)
    vt.scan(folder / "c", folder / "c.pheno.tsv", out=folder / "c", threads=1)
    return folder


@pytest.fixture
def cohort(original, tmp_path, monkeypatch):
    """In the working folder, as `c`."""
    shutil.copytree(original, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    # Drawing the report would take most of the time.
    monkeypatch.setattr("veritrait.workflows.run.render", lambda study, _: study.target)


def scan(out, **options):
    return vt.scan("c", "c.pheno.tsv", out=out, threads=1, **options)


def run(out, target="a", **options):
    proxy = ["x1", "x2"][: len(target.split(","))]
    return vt.run(
        "c", "c.pheno.tsv", target, proxy=proxy, mixed=False, out=out, threads=1, **options
    )


def impute(out, **options):
    return vt.impute("c.pheno.tsv", out=out, effort=0.01, threads=1, **options)


COMMANDS = {
    "simulate": (lambda out: vt.simulate(MODEL, out=out), ".bed .fam .pheno.tsv .covar.tsv"),
    "scan": (scan, ".a.tsv .scan.json"),
    "kinship": (lambda out: vt.kinship("c", out=out, threads=1), ".kinship.tsv .unrelated.tsv"),
    "ldscore": (lambda out: vt.ldscore("c", out=out, threads=1), ".l2.M .l2.ldscore.gz"),
    "overlap": (lambda out: vt.overlap("c", "c.a.tsv", "c.b.tsv", out=out), ".target.tsv"),
    "clump": (lambda out: vt.clump("c", "c.a.tsv", out=out, threads=1), ".json"),
    "impute": (lambda out: impute(out, draws=2), ".quality.tsv .draws.tsv"),
    "run": (run, "/report.html /run.json /a.loci.tsv /individual/a.tsv"),
}


def contents(folder="."):
    return {str(path): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def plant(*names):
    for path in map(Path, names):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(THEIRS)


NEWER_TABLES = ["overview.tsv", "*.credible_sets.tsv", "*.effects.tsv", "*.weights.tsv"]


def as_released(record):
    """The records of 0.1.0 list no outputs, and its studies had fewer tables."""
    content = json.loads(Path(record).read_text())
    for pattern in NEWER_TABLES if content["command"] == "run" else []:
        for path in Path(record).parent.glob(pattern):
            path.unlink()
    del content["outputs"], content["earlier_outputs"]
    Path(record).write_text(json.dumps(content | {"version": "0.1.0"}))


@pytest.mark.parametrize("name", COMMANDS)
def test_a_prefix_or_folder_never_reaches_a_users_file(name):
    command, endings = COMMANDS[name]
    for ending in endings.split():
        plant(f"real{ending}")
        before = contents()
        with pytest.raises(vt.InputError, match=f"real{ending} would be replaced"):
            command("real")
        assert contents() == before
        Path(f"real{ending}").unlink()


@pytest.mark.parametrize("name", COMMANDS)
def test_a_rerun_replaces_the_outputs_of_this_version_and_of_the_released_one(name):
    command, _ = COMMANDS[name]
    command("new/r")
    first = contents("new").keys()
    command("new/r")
    for record in Path("new").rglob("*.json"):
        as_released(record)
    command("new/r")
    assert contents("new").keys() == first
    assert not list(Path("new").rglob(".*"))


def test_an_experiment_stops_before_its_work_at_a_users_file():
    plant("results.tsv")
    with pytest.raises(vt.InputError, match=r"results\.tsv would be replaced"):
        vt.experiment("sibling", out=".", progress=lambda *_: pytest.fail("it started"))


@pytest.mark.parametrize("is_released", [False, True])
def test_real_files_copied_over_simulated_ones_are_not_replaced(is_released):
    if is_released:
        as_released("c.simulate.json")
    plant("c.bed", "c.bim", "c.fam", "c.pheno.tsv")
    before = contents()
    with pytest.raises(vt.InputError, match="would be replaced"):
        vt.simulate(MODEL, out="c")
    assert contents() == before


def test_a_file_named_in_full_is_replaced_and_never_removed():
    plant("filled.tsv", "model")
    impute("filled.tsv", draws=2, save_model="model")
    assert THEIRS not in contents().values()
    impute("filled.tsv")
    assert Path("model").exists()
    assert not Path("filled.tsv.draws.tsv").exists()


@pytest.mark.parametrize("name", ["c.fam", "c.a.tsv", "keep.txt", "link", "sub/../c.bim"])
def test_no_input_is_replaced_under_any_spelling(name):
    Path("keep.txt").write_text("".join(f"s{at}\n" for at in range(1, 200)))
    Path("link").symlink_to("c.bed")
    Path("sub").mkdir()
    before = contents()
    with pytest.raises(vt.InputError, match="one of the inputs"):
        vt.clump("c", "c.a.tsv", filters=vt.Filters(keep="keep.txt"), out=name, threads=1)
    assert contents() == before


def test_a_bgen_files_index_is_an_input(plink2):
    plink2("--bfile", "c", "--export", "bgen-1.2", "ref-first", "--out", "d", "--threads", 1)
    plant("d.bgen.bgi")
    with pytest.raises(vt.InputError, match=r"d\.bgen\.bgi is one of the inputs"):
        vt.pca("d.bgen", out="d.bgen.bgi", threads=1)


def test_the_config_file_is_an_input(cli):
    text = 'bfile = "c"\nstats = "c.a.tsv"\nout = "job.toml"\n'
    Path("job.toml").write_text(text)
    assert "job.toml is one of the inputs" in cli("clump", "--config", "job.toml", fails=True)
    assert Path("job.toml").read_text() == text


def test_a_new_simulation_leaves_none_of_the_old_but_the_genotypes_that_it_uses():
    bed = Path("c.bed").read_bytes()
    vt.simulate(SMALL, genotypes="c", out="c")
    assert Path("c.bed").read_bytes() == bed
    assert not Path("c.covar.tsv").exists()
    vt.simulate(SMALL, out="c")
    assert Path("c.bed").read_bytes() != bed
    assert Path("c.a.tsv").exists()


@pytest.mark.parametrize("format", ["tsv", "parquet", "plink2"])
def test_scans_of_other_traits_stay_and_are_listed(format):
    [first] = scan("s", pheno_name="a", format=format)["FILE"]
    scan("s", pheno_name="b", format=format)
    scan("s", pheno_name="x1", format=format)
    assert first in json.loads(Path("s.scan.json").read_text())["earlier_outputs"]
    scan("s", pheno_name="a", format=format)
    assert len(list(Path().glob("s.*"))) == 4


@pytest.mark.parametrize("format", ["tsv", "parquet"])
def test_a_scan_table_that_has_lost_its_record_can_be_made_again(format):
    scan("s", format=format)
    Path("s.scan.json").unlink()
    assert len(scan("s", format=format, covar="c.covar.tsv")) == 4
    assert Path("s.scan.json").exists()


def test_a_copied_record_removes_no_file_of_the_original():
    shutil.copy("c.simulate.json", "d.simulate.json")
    before = contents()
    vt.simulate(SMALL, out="d")
    assert contents().keys() > before.keys()


def test_a_job_that_dies_among_its_renames_can_be_rerun(monkeypatch):
    def die_at_the_record(staged, path, rename=Path.replace):
        if path.suffix == ".json":
            raise KeyboardInterrupt
        rename(staged, path)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", die_at_the_record)
        vt.simulate(MODEL, out="c", seed=1)
    cohort = vt.simulate(MODEL, out="c", seed=2)
    np.testing.assert_array_equal(
        vt.GenotypeFiles(bfile="c").open().read([0, 1]), cohort.genotypes.read([0, 1])
    )


def holding(person, folder):
    found = []
    for name, data in contents(folder).items():
        if f"\t{person}\t".encode() in data:
            found.append(name)
    return found


@pytest.mark.parametrize("is_released", [False, True])
def test_a_rerun_keeps_no_one_who_withdrew_and_every_file_of_the_user(is_released, monkeypatch):
    vt.simulate(SMALL, out="study/individual/biobank")
    theirs = [
        "notes.txt",
        "old.loci.tsv",
        "individual/mine.tsv",
        "individual/stages/my.own.parquet",
    ]
    plant(*(f"study/{name}" for name in theirs))
    untouched = contents("study")
    run("study", "a,b")
    if is_released:
        as_released("study/run.json")
        shutil.copy("study/individual/b.tsv", "study/individual/.x.tsv.4242.partial")
    stages = set(contents("study/individual/stages").values())
    steps = {path.name for path in Path("study/individual/stages").glob("*.parquet")}
    # As if a further run had been killed after it wrote its tables.
    with monkeypatch.context() as patch:
        run("study", "b", stage="fit")
        run("study", "b", stage="scan")
        patch.setattr(Outputs, "_commit", lambda self: None)
        run("study", "b", stage="conclude")
    assert len(holding("s200", "study")) == 3 + is_released

    Path("withdrawn").write_text("s200\n")
    run("study", "a", filters=vt.Filters(remove="withdrawn"))
    assert not holding("s200", "study")
    assert contents("study").items() > untouched.items()
    record = json.loads(Path("study/run.json").read_text())
    described = {*record["outputs"], "run.json"}
    described |= {f"individual/stages/{name}" for name in record["results"]["stages"]}
    assert contents("study").keys() - untouched.keys() == {f"study/{name}" for name in described}
    kept = [Path("study/individual/stages", name) for name in record["results"]["stages"]]
    assert not stages & {path.read_bytes() for path in kept if path.suffix != ".parquet"}
    assert not steps & {path.name for path in kept}


def test_the_demo_keeps_its_cohort_and_can_be_rerun(monkeypatch):

    monkeypatch.setattr(demo, "TARGET", "a")
    monkeypatch.setattr(demo, "simulate", lambda _, **options: vt.simulate(MODEL, **options))
    monkeypatch.setattr(demo, "run", partial(vt.run, proxy="x1", mixed=False))
    for seed in [0, 1]:
        vt.demo(out="demo", seed=seed, threads=1)
        assert {"a.tsv", "biobank.bed"} < {path.name for path in Path("demo/individual").iterdir()}


def test_a_target_that_the_released_version_forgot_is_removed_too():
    run("study", "b")
    forgotten = contents("study")
    run("study", "a")
    for name, data in forgotten.items():
        if Path(name).name.startswith("b."):
            Path(name).write_bytes(data)
    as_released("study/run.json")
    run("study", "a")
    assert not list(Path("study").rglob("b.*"))


def test_an_earlier_file_that_was_edited_is_left_with_a_warning():
    run("study", "b")
    path = Path("study/individual/b.tsv")
    pl.read_csv(path, separator="\t").with_columns(MINE=1).write_csv(path, separator="\t")
    with pytest.warns(vt.InputWarning, match=r"b\.tsv is an earlier run's, but has been changed"):
        run("study", "a")
    assert list(Path("study").rglob("b.*")) == [path]
