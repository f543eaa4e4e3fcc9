"""What every command needs: its record, outputs, resources, shards and checkpoints."""

import os

IMPORTED_BY = os.getpid()
"""Any other process that sees this value was forked."""
