"""Calls in a forked process."""

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor

import pytest
import veritrait as vt
from polars.testing import assert_frame_equal
from scans import MODEL, scan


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
