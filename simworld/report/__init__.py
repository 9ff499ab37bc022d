"""Showing stored runs: sentences and tables for the terminal, figures, HTML reports and exports."""
