"""Many runs together: sweeps, audits, comparisons, dry runs and pools."""
