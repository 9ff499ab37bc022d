"""The mind that is fitted to real answers."""
