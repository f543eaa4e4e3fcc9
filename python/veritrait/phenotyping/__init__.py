"""Traits made from other columns."""
