"""The report of a study, and the style of every figure."""
