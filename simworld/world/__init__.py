"""The Mesa model, its persona agents and the graphs they talk on."""
