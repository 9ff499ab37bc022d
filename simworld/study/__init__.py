"""What a user drives: worlds, runs and study files."""
