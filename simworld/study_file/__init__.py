"""Study files: their keys, and reading them."""
