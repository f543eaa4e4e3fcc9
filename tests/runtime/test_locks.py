"""Two jobs cannot share an `out`, and a dead one does not keep it."""

import errno
import fcntl
import inspect
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import veritrait as vt
from veritrait.runtime import locks
from veritrait.runtime.destinations import Destination

SMALL = {"traits": {"y": {}}, "samples": 20}
BUSY = "another process is writing"


def takes_out(name):
    value = getattr(vt, name)
    return inspect.isfunction(value) and "out" in inspect.signature(value).parameters


def as_another_job(function, *arguments, **options):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function, *arguments, **options).result()


@pytest.mark.parametrize("name", list(filter(takes_out, vt.__all__)))
def test_every_command_stops_before_it_reads_anything(name, tmp_path):
    command = getattr(vt, name)
    parameters = inspect.signature(command).parameters.values()
    absent = {x.name: "absent" for x in parameters if x.default is x.empty}
    with Destination.of(name, tmp_path / "r").lock(), pytest.raises(vt.InputError, match=BUSY):
        as_another_job(command, **absent, out=tmp_path / "r")
    assert not list(tmp_path.iterdir())


def test_a_job_at_work_keeps_its_out_but_shares_its_prefix_with_others(tmp_path):
    genotypes = np.random.default_rng(0).integers(0, 3, (30, 8)).astype(float)
    trait = np.arange(30.0)
    out = tmp_path / "r"
    attempts = []

    def meanwhile(*_):
        with pytest.raises(vt.InputError, match=BUSY):
            as_another_job(vt.scan, genotypes, trait, out=tmp_path / "x/../r", shard=(1, 2))
        attempts.append(as_another_job(vt.scan, genotypes, trait, out=out, shard="2/2"))
        as_another_job(vt.simulate, SMALL, out=out)

    vt.scan(genotypes, trait, out=out, shard="1/2", progress=meanwhile)
    assert attempts
    assert vt.merge(out) == 2


def test_a_killed_job_leaves_nothing_stuck(tmp_path, monkeypatch):
    script = (
        "import sys, pathlib; from veritrait.runtime.locks import locked\n"
        "with locked(pathlib.Path(sys.argv[1]), ''): print(flush=True); sys.stdin.read()"
    )
    folder = tmp_path / ".r.simulate.partial"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script, folder], **pipes) as job:
        job.stdout.readline()
        with pytest.raises(vt.InputError, match=BUSY):
            vt.simulate(SMALL, out=tmp_path / "r")
        job.kill()
    assert (folder / "lock").exists()
    monkeypatch.setattr(locks.time, "sleep", lambda _: pytest.fail("it waited"))
    vt.simulate(SMALL, out=tmp_path / "r")
    assert not folder.exists()


def test_the_lock_is_of_the_kind_that_nfs_passes_to_its_server(tmp_path, monkeypatch):
    # NFS turns `flock` into a lock on a range of bytes, which needs a file open for writing.
    taken = []
    monkeypatch.setattr(fcntl, "flock", lambda *given: taken.append(fcntl.lockf(*given)))
    with locks.locked(tmp_path / "work", "r"):
        assert taken


def without_locks(*_):
    raise OSError(errno.ENOSYS, "no locks")


@pytest.mark.parametrize("flock", [lambda *_: None, without_locks], ids=["node-local", "none"])
def test_a_job_on_another_node_is_seen_where_locks_do_not_reach(flock, tmp_path, monkeypatch):
    monkeypatch.setattr(fcntl, "flock", flock)
    monkeypatch.setattr(locks, "BEAT", 0.02)
    real = os.uname()
    nodes = (os.uname_result([real[0], f"node{at}", *real[2:]]) for at in range(10**6))
    monkeypatch.setattr(os, "uname", nodes.__next__)
    folder = tmp_path / ".r.simulate.partial"
    with monkeypatch.context() as patch, locks.locked(folder, "r"):
        patch.setattr(locks, "SILENT_BEATS", 3000)
        with pytest.raises(vt.InputError, match=BUSY):
            as_another_job(vt.simulate, SMALL, out=tmp_path / "r")
        left = (folder / "lock").read_bytes()
    # As that node would leave it if it died.
    folder.mkdir()
    (folder / "lock").write_bytes(left)
    vt.simulate(SMALL, out=tmp_path / "r")
    assert not folder.exists()


def test_jobs_that_race_never_overlap(tmp_path):
    inside = []

    def attempt(_):
        try:
            with locks.locked(tmp_path / "new/work", "r"):
                inside.append(None)
                os.sched_yield()
                holders = len(inside)
                inside.pop()
                return holders
        except vt.InputError:
            return 0

    with pytest.MonkeyPatch.context() as patch, ThreadPoolExecutor(4) as pool:
        patch.setattr(locks, "BEAT", 0.01)
        assert max(pool.map(attempt, range(400))) == 1
