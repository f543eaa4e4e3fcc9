"""What training on a GPU node needs."""

import subprocess
import sys
from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import torch
from veritrait.imputation.encoding import Encoded, Encoding
from veritrait.imputation.recipe import plan
from veritrait.imputation.training import Trainer


def test_a_training_round_stays_on_its_device(monkeypatch):
    """What a CUDA graph needs. The meta device has no data, so reading any back would fail."""
    monkeypatch.setattr(
        Trainer, "_make_optimiser", lambda trainer: torch.optim.SGD(trainer._learner.parameters())
    )
    monkeypatch.setattr("veritrait.imputation.training.reduced_precision", nullcontext)
    monkeypatch.setattr(torch, "is_autocast_enabled", lambda _: False)
    table = np.random.default_rng(0).normal(size=(200, 5))
    encoding = Encoding.fit(table, [0] * 5)
    meta = torch.device("meta")
    data = Encoded(
        *(part.to(meta) for part in vars(encoding.encode(table, torch.device("cpu"))).values())
    )
    trainer = Trainer(encoding, data, replace(plan("default", 200, 5), members=3))
    trainer.use_rows([torch.arange(200)] * 3)
    trainer.train(8, lambda _: None)
    assert trainer.steps == 8
    assert {p.device for p in trainer.network.parameters()} == {meta}


def test_training_needs_no_polars():
    code = "import sys, veritrait.imputation.model; sys.exit('polars' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
