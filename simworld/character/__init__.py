"""A TrustSim-style test of whether a model stays in character."""
