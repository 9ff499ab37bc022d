"""Designing, executing and opening one run."""
