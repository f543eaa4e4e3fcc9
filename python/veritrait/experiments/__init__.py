"""Experiments on simulated and real cohorts."""
