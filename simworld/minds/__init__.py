"""How a persona answers and speaks."""
