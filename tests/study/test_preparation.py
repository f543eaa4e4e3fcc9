"""What a study makes of a raw table."""

import numpy as np
import polars as pl
import pytest
import veritrait as vt
from designs import Memoriser, model


@pytest.fixture(scope="module")
def cohort():
    return vt.simulate(model(samples=1000))


def test_a_raw_table_is_tidied_and_removed_people_train_nothing(cohort, notes):
    noise = np.random.default_rng(0).normal(size=1000)
    table = cohort.phenotypes.rename({"Y": "p30880_i0"}).with_columns(
        p30880_i1=cohort.complete["Y"],
        twin="B1",
        same=pl.lit(1),
        visit=pl.lit("2009-05-01"),
        postcode="IID",
        derived=cohort.complete["Y"] + 0.01 * noise,
    )
    table = pl.concat([table, table[:1].with_columns(IID=pl.lit("ungenotyped"))])
    removed = vt.Filters(remove=table["IID"][:101].to_list())
    training_sizes = []

    class Spy(Memoriser):
        def fit(self, table):
            training_sizes.append(len(table))
            super().fit(table)

    with pytest.warns(vt.InputWarning, match="derived has r = 0.99"):
        study = vt.run(cohort.genotypes, table, "p30880_i0", imputer=Spy(), filters=removed)
    assert study.inputs.filter("USED")["INPUT"].to_list() == ["B1", "B2", "derived"]
    for reason in ["another instance", "a copy of B1", "constant", "a date", "over 50 levels"]:
        assert reason in notes.text
    assert sum(training_sizes) == 4 * 900
    assert len(study.individual) == 899


def test_targets_that_cannot_be_studied_are_refused(cohort):
    table = cohort.phenotypes
    for changed, message in [
        (cohort.complete, "nothing to gain"),
        (table.with_columns(Y=pl.when(pl.int_range(pl.len()) < 50).then("Y")), "at least 100"),
        (table.drop("B1", "B2"), "no column can predict"),
    ]:
        with pytest.raises(vt.InputError, match=message):
            vt.run(cohort.genotypes, changed, "Y")
