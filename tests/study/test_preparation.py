"""What a study makes of a raw table."""

import numpy as np
import polars as pl
import pytest
import veritrait as vt

SAMPLES = 20_000
MODEL = {
    "samples": SAMPLES,
    "genotypes": {"variants": 600, "maf": [0.1, 0.5]},
    "variant_sets": {"causal": 40, "own": 200},
    "traits": {
        "Y": {"variants": ["causal"], "heritability": 0.3},
        "B": {"copies": 2, "parents": {"Y": 0.55}, "variants": ["own"], "heritability": 0.6},
    },
    "missing": [{"traits": ["Y"], "share": 0.8}],
}


@pytest.fixture(scope="module")
def cohort():
    return vt.simulate(MODEL)


class Memoriser:
    """The worst overfit: recalls each target that it was trained on, or averages the inputs."""

    def fit(self, table):
        self.seen = {row[1]: row[0] for row in table if not np.isnan(row[0])}

    def transform(self, table):
        assert np.isnan(table[:, 0]).all()
        return np.array([[self.seen.get(row[1], row[1:3].mean())] for row in table])


def test_a_raw_table_is_tidied_and_removed_people_train_nothing(notes):
    small, rng = vt.simulate(MODEL, samples=1000), np.random.default_rng(0)
    table = small.phenotypes.rename({"Y": "p30880_i0"}).with_columns(
        p30880_i1=small.complete["Y"],
        twin="B1",
        same=pl.lit(1),
        visit=pl.lit("2009-05-01"),
        postcode="IID",
        derived=small.complete["Y"] + 0.01 * rng.normal(size=1000),
    )
    stranger = table[:1].with_columns(IID=pl.lit("ungenotyped"))
    sizes = []

    class Spy(Memoriser):
        def fit(self, table):
            sizes.append(len(table))
            super().fit(table)

    with pytest.warns(vt.InputWarning, match="derived has r = 0.99"):
        removed = vt.Filters(remove=table["IID"][:101].to_list())
        study = vt.run(
            small.genotypes,
            pl.concat([table, stranger]),
            "p30880_i0",
            imputer=Spy(),
            filters=removed,
        )
    assert study.inputs.filter("USED")["INPUT"].to_list() == ["B1", "B2", "derived"]
    for reason in ["another instance", "a copy of B1", "constant", "a date", "over 50 levels"]:
        assert reason in notes.text
    assert sum(sizes) == 4 * 900 and len(study.individual) == 899


def test_targets_that_cannot_be_studied_are_refused(cohort):
    table = cohort.phenotypes
    for changed, message in [
        (cohort.complete, "nothing to gain"),
        (table.with_columns(Y=pl.when(pl.int_range(pl.len()) < 50).then("Y")), "at least 100"),
        (table.drop("B1", "B2"), "no column can predict"),
    ]:
        with pytest.raises(vt.InputError, match=message):
            vt.run(cohort.genotypes, changed, "Y")
