"""The temporal graph neural network."""
