"""Numbers that are codes for a missing value, and numbers that only look like them."""

import numpy as np
import polars as pl
import pytest
import veritrait as vt
from veritrait.dataset.person_table import PersonTable

SIZE = 2000
RNG = np.random.default_rng(0)
Z = RNG.normal(size=SIZE)
BINARY = (Z > 1).astype(float)
COUNTS = RNG.geometric(0.25, SIZE) - 1.0
SKEWED = np.exp(5 + 1.2 * Z)


def read(values, **settings):
    loaded = PersonTable(pl.DataFrame({"y": values}), "the table").load(["y"])
    return loaded.column("y", vt.Columns(**settings)).values


def coded(values, *codes, cells=40):
    return np.append(np.resize(codes, cells), values[cells:])


CODED = {
    "z and -999": (Z, [-999]),
    "z and 9999": (Z, [9999]),
    "z and 99": (Z, [99]),
    "z and -99.9": (Z, [-99.9]),
    "z and both ends": (Z, [-999, 999]),
    "0/1 and -1": (BINARY, [-1]),
    "0/1 and the UK Biobank's": (BINARY, [-818, -3, -1]),
    "1/2 and NHANES's": (BINARY + 1, [7, 9]),
    "a scale and 9": (RNG.integers(1, 6, SIZE), [9]),
    "age and 99": (RNG.integers(18, 86, SIZE), [99]),
    "hours of sleep": (RNG.integers(3, 13, SIZE), [-3, -1]),
    "a count and -1": (COUNTS, [-1]),
    "a concentration and -1": (SKEWED, [-1]),
    "a concentration that ranges over 999": (SKEWED, [999]),
}


@pytest.mark.parametrize("name", CODED)
def test_a_likely_code_stops_the_run_until_the_user_decides(name):
    honest, codes = CODED[name]
    values = coded(honest, *codes)
    advice = ",".join(f"y={code}" for code in codes)
    with pytest.raises(vt.InputError, match=f"in 40 cells.*--missing-code '{advice}'"):
        read(values)
    blanked = read(values, missing_code=advice)
    assert np.isnan(blanked[:40]).all()
    np.testing.assert_array_equal(blanked[40:], read(honest)[40:])
    np.testing.assert_array_equal(read(values, missing_code="y=none"), values)


@pytest.mark.parametrize("code", [-999, 9999, -818])
def test_one_distant_code_is_enough(code):
    with pytest.raises(vt.InputError, match="--missing-code"):
        read(coded(Z, code, cells=1))


HONEST = {
    "skewed": SKEWED,
    "skewed, to 999": coded(SKEWED.round() % 700, 999, cells=1),
    "top-coded at 99": (60 + 20 * Z).round().clip(0, 99),
    "winsorised at -3": (1.5 * Z).clip(-3, 3),
    "from -2 to 2": RNG.integers(-2, 3, SIZE),
    "contrasts": RNG.choice([-3, -1, 1, 3], SIZE),
    "-1 and 1": 2 * BINARY - 1,
    "a change": (2 * Z).round(),
    "digits": RNG.integers(0, 10, SIZE),
    "odd scores": RNG.choice([1, 3, 5, 7, 9], SIZE),
    "doubling doses": RNG.choice([1, 2, 4, 8], SIZE),
    "days of the week": RNG.choice([0, 1, 2, 3, 7], SIZE),
    "counts": COUNTS,
}


@pytest.mark.parametrize("name", HONEST)
def test_honest_values_are_left_alone(name):
    np.testing.assert_array_equal(read(HONEST[name]), HONEST[name])


def test_a_negative_value_that_may_be_a_tail_is_used_with_a_warning():
    values = (3 + 1.4 * Z).round().clip(-1)
    with pytest.warns(vt.InputWarning, match="--missing-code"):
        np.testing.assert_array_equal(read(values), values)


@pytest.mark.parametrize(
    "name", ["mice/mice.pheno.tsv", "soy/soy.pheno.tsv", "nhanes/adults.csv.gz"]
)
def test_real_tables_hold_no_likely_code(data, name):
    table = PersonTable(data / name, "the table")
    loaded = table.load(table.names)
    for column in loaded.cells.select(pl.col(pl.Float64)):
        values = loaded.column(column.name, vt.Columns()).values
        assert np.isnan(values).sum() == column.null_count()


@pytest.mark.parametrize("values", [coded(Z, 1e300, -9, cells=2), -1e300 * abs(Z), 1e-300 * Z])
def test_numbers_of_absurd_size_are_refused_by_every_command(values):
    calls = np.random.default_rng(0).binomial(2, 0.3, (SIZE, 2))
    table = pl.DataFrame({"IID": range(SIZE), "y": coded(Z, np.nan, cells=500), "x": values})
    for command in [
        lambda: vt.scan(calls, table),
        lambda: vt.scan(calls, table, covar_name="x"),
        lambda: vt.impute(table),
        lambda: vt.run(calls, table, "y"),
    ]:
        with pytest.raises(vt.InputError, match=r"'x' holds .* rescale"):
            command()
