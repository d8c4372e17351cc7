"""Where events come from: files and the simulated bank."""
