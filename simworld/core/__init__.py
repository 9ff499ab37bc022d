"""What all parts share: errors, settings, seeded draws, metrics, intervals, text, files and display."""
