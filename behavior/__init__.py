"""Each customer or employee against their own past."""
