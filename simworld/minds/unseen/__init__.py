"""Estimating answers to questions that nobody in the fit was asked."""
