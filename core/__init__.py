"""Events, money, ids, settings, errors and the scorer protocol."""
