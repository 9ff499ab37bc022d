"""Testing a mind: backtests, the listening check and the character test."""
