"""Real people: questions, populations, weights, file readers and example data."""
