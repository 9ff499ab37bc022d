"""Testing a mind on real answers that it was not shown."""
