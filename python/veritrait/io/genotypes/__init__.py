"""Parsers of genotype files. Each gives a `Part`."""
