"""Relatedness and ancestry."""
