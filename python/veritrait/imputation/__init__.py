"""The copy-masking autoencoder.

`model` and all that it imports work on plain arrays, and need only NumPy and torch.
"""
