"""The default threads and memory."""

from veritrait import _core
from veritrait.runtime.resources import available_mebibytes


def test_defaults_respect_a_slurm_allocation(monkeypatch):
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "1")
    monkeypatch.setenv("SLURM_MEM_PER_CPU", "700")
    assert _core.available_threads() == 1
    assert available_mebibytes() == 700
