"""The mixed model, and the test of whether a cohort needs it."""
