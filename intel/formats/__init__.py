"""One reader for each format that threat intelligence comes in."""
