"""Loci: clumping, overlap between studies, and polygenic scores."""
