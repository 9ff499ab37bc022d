"""The Mesa model, its persona agents and the protocols by which they talk."""
