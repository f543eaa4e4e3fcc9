import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import veritrait as vt
from hypothesis import HealthCheck, settings
from scans import MODEL

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")


def unavailable(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def data():
    """The folder of public reference data."""
    folder = os.environ.get("VERITRAIT_DATA")
    if not folder or not Path(folder, "mice").is_dir():
        unavailable("VERITRAIT_DATA does not point at the reference data")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def mice(data):
    return data / "mice/mice"


@pytest.fixture(scope="session")
def scores(data):
    return {"ref_ld": data / "ldsc/LDscore.", "w_ld": data / "ldsc/weights.hm3_noMHC.22"}


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    """A small cohort on disk, with the scan of its trait `y`."""
    prefix = tmp_path_factory.mktemp("cohort") / "c"
    cohort = vt.simulate(MODEL, out=prefix)
    vt.scan(prefix, cohort.phenotypes, pheno_name="y", out=prefix)
    return prefix


def program(name):
    if not shutil.which(name):
        unavailable(f"{name} is not installed")

    def call(*arguments):
        done = subprocess.run([name, *map(str, arguments)], capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return call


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
    return program("chromium")


@pytest.fixture(scope="session")
def cli():
    def call(*arguments, fails=False, env=None):
        command = [sys.executable, "-m", "veritrait", *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, env=os.environ | (env or {}))
        assert "Traceback" not in done.stderr and done.returncode == int(fails), done.stderr
        return done.stdout + done.stderr

    return call


@pytest.fixture
def notes(caplog):
    """What the library logs."""
    caplog.set_level("INFO", "veritrait")
    return caplog
