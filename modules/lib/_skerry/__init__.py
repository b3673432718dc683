"""The Python parts of Skerry itself."""
