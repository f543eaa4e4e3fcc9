"""Loci: clumping, overlap between studies, and verdicts."""
