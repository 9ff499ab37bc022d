"""What all parts share: errors, seeded draws, metrics, text and file plumbing."""
