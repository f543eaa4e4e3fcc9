"""The report's page."""

import polars as pl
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


def test_names_stay_text_in_the_report(tmp_path):
    small, name = (
        vt.simulate(MODEL | {"variant_sets": {"causal": 3, "own": 3}}, samples=2000),
        "<script>$x_{</script>",
    )
    variants = small.genotypes.variants.with_columns(SNP=name + pl.col("SNP"), CHR=pl.lit(name))
    genotypes = vt.from_array(
        small.genotypes.read(), samples=small.phenotypes["IID"], variants=variants
    )
    table = small.phenotypes.rename({"Y": name, "B1": f"{name}1"})
    study = vt.run(genotypes, table, name, imputer=vt.baseline("mice"), out=tmp_path)
    page = (tmp_path / "report.html").read_text()
    assert len(study.loci) and name not in page and "&lt;script&gt;$x_{&lt;/script&gt;v" in page
