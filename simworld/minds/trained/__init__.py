"""Minds whose language model has adapters that simworld trained."""
