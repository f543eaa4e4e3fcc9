import os
from pathlib import Path

import pytest
import stand_ins
import veritrait as vt
from hypothesis import HealthCheck, settings
from programs import program, unavailable, veritrait
from scans import MODEL

THREAD_LIMITS = [
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "POLARS_MAX_THREADS",
    "SLURM_CPUS_PER_TASK",
]
"""Those of torch, NumPy, polars and Veritrait."""

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")


def pytest_configure():
    """Each worker inherits one thread. A test that needs more passes `threads`."""
    os.environ.update(dict.fromkeys(THREAD_LIMITS, "1"))


def pytest_collection_modifyitems(items):
    """Whole workflows take longest: begun last, they would leave the other workers idle."""
    items.sort(key=lambda item: item.path.parent.name != "workflows")


@pytest.fixture(scope="session")
def data():
    """The folder of public reference data."""
    folder = os.environ.get("VERITRAIT_DATA")
    if not folder or not Path(folder, "mice").is_dir():
        unavailable("VERITRAIT_DATA does not point at the reference data")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def generated(tmp_path_factory):
    """A folder of generated files, with the names and columns of the reference data."""
    folder = tmp_path_factory.mktemp("generated")
    stand_ins.write(folder)
    return folder


@pytest.fixture(params=["generated", "data"])
def examples(request):
    """Runs a test on the generated files, and again on the reference data."""
    return request.getfixturevalue(request.param)


@pytest.fixture
def mice(examples):
    return examples / "mice/mice"


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    """A small cohort on disk, with the scan of its trait `y`."""
    prefix = tmp_path_factory.mktemp("cohort") / "c"
    cohort = vt.simulate(MODEL, out=prefix)
    vt.scan(prefix, cohort.phenotypes, pheno_name="y", out=prefix)
    return prefix


@pytest.fixture(scope="session")
def plink2():
    return program("plink2")


@pytest.fixture(scope="session")
def plink19():
    return program("plink1.9")


@pytest.fixture(scope="session")
def bcftools():
    return program("bcftools")


@pytest.fixture(scope="session")
def gemma():
    return program("gemma")


@pytest.fixture(scope="session")
def chromium():
    """Gives the DOM of a page once its scripts have run."""
    browser = program("chromium")
    return lambda page: browser("--headless", "--no-sandbox", "--dump-dom", page.as_uri())


@pytest.fixture(scope="session")
def cli():
    return veritrait


@pytest.fixture
def notes(caplog):
    """What the library logs."""
    caplog.set_level("INFO", "veritrait")
    return caplog
