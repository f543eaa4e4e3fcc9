"""What happens when a GPU is there but fails. `test_gpu.py` has the same on a real one."""

import numpy as np
import pytest
import torch
import veritrait as vt
from veritrait.imputation.training import Trainer

TABLE = np.random.default_rng(0).normal(size=(40, 3))


@pytest.mark.parametrize(
    "fault", ["no kernel image is available", "The NVIDIA driver on your system is too old"]
)
def test_a_gpu_that_cannot_run_is_passed_over_or_refused(fault, monkeypatch, notes):
    ones = torch.ones

    def failing(*shape, device="cpu", **options):
        if torch.device(device).type == "cuda":
            raise RuntimeError(f"{fault}\nCompile with more debugging")
        return ones(*shape, device=device, **options)

    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch, "ones", failing)
    vt.impute(TABLE, effort=0.01)
    assert f"cuda:0 is not used, because torch cannot run on it: {fault}" in notes.text
    with pytest.raises(vt.InputError, match=f"{fault}.*--device cpu"):
        vt.impute(TABLE, device="cuda")


def test_running_out_of_memory_is_a_plain_error(cli, monkeypatch, tmp_path):
    def exhaust(*_):
        raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")

    monkeypatch.setattr(Trainer, "train", exhaust)
    np.savetxt(tmp_path / "t.csv", TABLE, delimiter=",", header="a,b,c", comments="")
    said = cli("impute", tmp_path / "t.csv", "--out", tmp_path / "o.csv", fails=True)
    assert "ran out of memory" in said
    assert not (tmp_path / "o.csv").exists()


def test_a_grid_trains_on_the_device_that_was_asked_for(monkeypatch):
    def stop(wanted, folds, imputer, seed, device, resources):
        raise RuntimeError(f"training on {device}")

    monkeypatch.setattr("veritrait.experiments.trial.cross_fit", stop)
    with pytest.raises(RuntimeError, match="training on cuda:3"):
        vt.experiment("recovery", regressor=vt.Imputer(), replicates=1, device="cuda:3")
