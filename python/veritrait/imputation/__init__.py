"""The copy-masking autoencoder.

`encoding`, `network`, `recipe`, `devices`, `training`, `holdout` and `model` work on plain arrays and import
neither polars nor the Rust core, so they run on a machine that has only NumPy and torch.
"""
