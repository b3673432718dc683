"""The parts of gil_lab.py, which bench/ uses too."""
