"""The fitted part of a mind: regressions on real answers."""
