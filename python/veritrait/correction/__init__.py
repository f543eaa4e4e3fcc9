"""The scan that a proxy sharpens but does not bias, with its checks and verdicts."""
