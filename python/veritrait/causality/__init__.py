"""Mendelian randomisation, and the direction of cause between a target and its biomarkers."""
