"""The report's page."""

import polars as pl
import veritrait as vt
from designs import LINEAR, model


def test_names_stay_text_in_the_report(tmp_path):
    name = "<script>$x_{</script>"
    cohort = vt.simulate(model(samples=2000, target_variants=3, biomarker_variants=3))
    variants = cohort.genotypes.variants.with_columns(SNP=name + pl.col("SNP"), CHR=pl.lit(name))
    samples = cohort.phenotypes["IID"]
    genotypes = vt.from_array(cohort.genotypes.read(), samples=samples, variants=variants)
    table = cohort.phenotypes.rename({"Y": name, "B1": f"{name}1"})
    study = vt.run(genotypes, table, name, imputer=LINEAR, out=tmp_path)
    page = (tmp_path / "report.html").read_text()
    assert len(study.loci)
    assert name not in page
    assert "&lt;script&gt;$x_{&lt;/script&gt;v" in page
