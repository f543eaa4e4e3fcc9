"""A fitted design, apart from the model that made it."""

import numpy as np
import polars as pl
import pytest
import veritrait as vt
from pedigrees import as_genotypes, families, polygenic
from veritrait import archive
from veritrait.association.mixed import Mixed
from veritrait.association.mixed_tests import ExactTest, IterativeTest
from veritrait.association.scanner import whole_tables
from veritrait.dataset.columns import Column, Kind
from veritrait.dataset.selection import Selection
from veritrait.runtime.resources import Resources
from veritrait.whole_genome.model import WholeGenome


@pytest.fixture(scope="module", params=[(250, ExactTest), (1100, IterativeTest)])
def fitted(request):
    count, kind = request.param
    rng = np.random.default_rng(0)
    calls, _, ancestry = families(rng, count, 2, 1500, 0.03)
    y = polygenic(rng, calls, range(0, 1500, 10)) + ancestry + rng.normal(size=len(calls))
    y[:20] = np.nan
    cases = np.where(np.isnan(y), np.nan, y > 2)
    traits = [Column("y", Kind.QUANTITATIVE, y), Column("case", Kind.BINARY, cases)]
    selection = Selection(as_genotypes(calls), vt.Filters(), Resources(1))
    genome = WholeGenome(selection, selection, selection.kept)
    design = Mixed(selection, genome, {"age": rng.normal(size=len(y))}).design(traits)
    assert isinstance(design.tests[0], kind)
    return calls, selection, design, whole_tables(selection, design)


def test_a_stored_design_scans_to_the_same_bits(fitted, tmp_path):
    _, selection, design, tables = fitted
    archive.save(design, tmp_path / "design", "design", 1)
    again = whole_tables(selection, archive.load(tmp_path / "design", "design", 1))
    assert all(map(pl.DataFrame.equals, tables, again, strict=True))
