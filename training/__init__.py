"""Making models: training and backtests."""
