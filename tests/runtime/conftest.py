import pytest
import veritrait as vt


@pytest.fixture(scope="session")
def slow(tmp_path_factory):
    """The flags of a scan of several blocks, and what it writes."""
    folder = tmp_path_factory.mktemp("slow")
    traits = {"case": {"prevalence": 0.1, "copies": 2}}
    vt.simulate(
        {"samples": 40_000, "genotypes": {"variants": 15_000}, "traits": traits},
        out=folder / "c",
        bed=False,
    )
    vt.scan(folder / "c", folder / "c.pheno.tsv", out=folder / "whole/r")
    flags = ["scan", "--bfile", folder / "c", "--pheno", folder / "c.pheno.tsv", "--threads", 1]
    return flags, folder / "whole"
