"""Cohorts simulated from a causal graph, with the truth about them."""
