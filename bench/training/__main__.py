"""Runs every function of the other modules here whose name starts with train_."""
from training import concurrency, formats, language, library

for module in language, library, formats, concurrency:
    for name, function in list(vars(module).items()):
        if name.startswith("train_"):
            function()
