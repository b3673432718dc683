"""Programs that spend their time in other people's pure-Python packages. Each has a `main` that gives a result to
compare. The packages are Debian's, which peers.py finds. None of them is in the training set.

They are imported by name, since a checker of types does not have them.
"""
