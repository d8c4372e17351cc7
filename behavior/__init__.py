"""Each customer against their own past."""
