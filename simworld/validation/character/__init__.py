"""The test of whether a mind stays in character."""
