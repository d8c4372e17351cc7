"""Feeds and text in, threat knowledge graph and threat score out."""
