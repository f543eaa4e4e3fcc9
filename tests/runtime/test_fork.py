"""Users' scripts that start processes: Veritrait works in them, or says at once why it cannot."""

import json
import os
import signal
import subprocess
import sys
from contextlib import suppress
from textwrap import dedent

import pytest

START = """
import json, logging, multiprocessing, os, warnings
from concurrent.futures import ProcessPoolExecutor
import numpy as np, polars as pl, veritrait as vt

MODEL = {"samples": 300, "variant_sets": {"causal": 3}, "traits": {
    "y": {"variants": ["causal"], "heritability": 0.3}, "x": {"parents": {"y": 0.8}},
}, "missing": [{"traits": ["y"], "share": 0.4}]}

def attempt():
    try:
        vt.simulate(MODEL, threads=1)
        print("worked", flush=True)
    except RuntimeError as error:
        print(error, flush=True)

def in_worker(function, method=None):
    with ProcessPoolExecutor(1, multiprocessing.get_context(method)) as pool:
        return pool.submit(function).result()

def after_fork():
    if not os.fork():
        attempt()
        os._exit(0)
    os.wait()

def use_polars():
    pl.DataFrame({"a": range(1000)}).group_by("a").len()
"""
REFUSAL = "Veritrait cannot work in a process that was forked"


@pytest.fixture
def printed_by(tmp_path):
    def run(body):
        script = tmp_path / "script.py"
        script.write_text(START + dedent(body))
        command = [sys.executable, script]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, process_group=0) as child:
            try:
                lines = child.communicate(timeout=240)[0].splitlines()
            finally:
                # Workers that hang would outlive the script.
                with suppress(ProcessLookupError):
                    os.killpg(child.pid, signal.SIGKILL)
        assert child.returncode == 0
        return lines

    return run


def test_a_call_after_an_explicit_fork_fails_at_once(printed_by):
    lines = printed_by("""
        from veritrait.runtime import command
        command.PATIENCE = None  # To wait for polars would be to hang.
        use_polars()
        after_fork()
        in_worker(attempt, "fork")
        attempt()
        after_fork()
        cohort = vt.simulate(MODEL)
        try:
            with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
                vt.scan(cohort.genotypes, cohort.phenotypes, executor=pool, shards=2)
        except RuntimeError as error:
            print(error)
    """)
    assert [line.startswith(REFUSAL) for line in lines] == [True, True, False, True, True]
    assert lines[2] == "worked"


def test_veritrait_at_the_top_level_fails_at_once_under_forkserver(printed_by):
    [line] = printed_by("""
        from veritrait.runtime import command
        command.PATIENCE = None
        vt.simulate(MODEL)
        if __name__ == "__main__":
            in_worker(attempt)
    """)
    assert line.startswith(REFUSAL)
    assert "if __name__ == '__main__':" in line


def test_polars_at_the_top_level_fails_under_forkserver_and_does_not_hang(printed_by):
    [line] = printed_by("""
        from veritrait.runtime import command
        command.PATIENCE = 0.5
        use_polars()
        if __name__ == "__main__":
            in_worker(attempt)
    """)
    assert line.startswith(REFUSAL)


def test_everything_works_under_forkserver(printed_by):
    [line] = printed_by("""
        from veritrait.association.scan import ScanJob
        from veritrait.runtime import log

        def work(*arguments, scan=ScanJob.work):
            log.warn("A shard has a doubt.")
            return scan(*arguments)

        ScanJob.work = work

        class Copier:
            fits = []
            def fit(self, table):
                log.warn("The imputer has a doubt.")
                self.fits.append(len(table))
            def transform(self, table):
                return np.nan_to_num(table[:, ::-1])

        def heard(call):
            stages, messages = [], []
            handler = logging.Handler()
            handler.emit = lambda record: messages.append(record.getMessage())
            logging.basicConfig(level="INFO", handlers=[handler], force=True)
            with warnings.catch_warnings(record=True, action="always") as caught:
                call(threads=1, progress=lambda stage, done, total: stages.append(stage))
            warned = [item for item in caught if item.category is vt.InputWarning]
            return {"progress": len(stages), "logs": len(messages), "warnings": len(warned)}

        def inputs():
            cohort = vt.simulate(MODEL)
            return cohort.genotypes, cohort.phenotypes

        def study():
            said = heard(lambda **x: vt.run(*inputs(), "y", imputer=Copier(), **x))
            return said | {"fits": len(Copier.fits)}

        if __name__ == "__main__":
            use_polars()
            with ProcessPoolExecutor(1) as pool:
                spread = heard(lambda **x: vt.scan(*inputs(), executor=pool, shards=2, **x))
                print(json.dumps([pool.submit(study).result(), spread]))
    """)
    in_worker, as_executor = json.loads(line)
    assert in_worker["fits"] == 5
    assert all(in_worker.values())
    assert as_executor["progress"] == 2
    assert all(as_executor.values())
