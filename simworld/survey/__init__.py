"""Real people: questions, populations, weights and published shares. `io` reads their files."""
