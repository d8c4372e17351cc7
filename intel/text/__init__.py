"""Reads prose: patterns find indicators, and an encoder with small adapters finds the rest."""
