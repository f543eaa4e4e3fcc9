"""Genotype files of every format, behind one interface."""

from veritrait.io.genotypes.opening import GenotypeFiles, GenotypesLike, open_parts
from veritrait.io.genotypes.part import Genotypes, Part, from_array

__all__ = ["GenotypeFiles", "Genotypes", "GenotypesLike", "Part", "from_array", "open_parts"]
