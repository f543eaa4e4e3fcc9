import pytest
from veritrait.loci.neighbourhood import Window


@pytest.mark.parametrize("span", ["1000-2500000", "1,000-2,500,000", "1_000-2_500_000"])
@pytest.mark.parametrize("chromosome", ["7", "scaffold_123", "HLA:1"])
def test_only_a_regions_positions_lose_their_separators(chromosome, span):
    assert Window.parse(f"{chromosome}:{span}") == Window(chromosome, 1000, 2_500_000)
