"""LD scores, and heritability and genetic correlation by LD score regression."""
