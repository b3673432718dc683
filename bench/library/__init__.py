"""Programs that spend their time in the standard library. Each has a `main` that gives a result to compare."""
