"""Estimates for questions that nobody in the fit has answered."""
