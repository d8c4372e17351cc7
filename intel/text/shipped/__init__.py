"""The adapter that ships, and what makes it."""
