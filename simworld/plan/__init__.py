"""What a run will do: its questions, arms, treatments and probes."""
