"""Signals in, decision out."""
