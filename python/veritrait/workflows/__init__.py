"""The commands that join several layers: `run`, `demo`, `mr` and `merge`."""
