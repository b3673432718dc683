"""Ordinary Python for one thread. Each `main` gives a result that every implementation must agree on."""
