"""Evaluators. They read stored runs and never call a mind."""
