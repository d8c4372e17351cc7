"""The commands. Each imports what it needs when it runs, so that `--help` and the quick ones start at once."""
