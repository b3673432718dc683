"""The cluster's exceptions. `from csp import *` reads this file, so it loads no library."""
import csp


class RemoteError(RuntimeError):
    """A served function has raised. Only text comes back, since an exception's class is code."""

    __module__ = "csp"

    def __init__(self, type_name: str, message: str, traceback: str) -> None:
        super().__init__(type_name, message, traceback)
        self.type_name = type_name
        self.message = message
        self.traceback = traceback

    def __str__(self) -> str:
        summary = f"{self.type_name}: {self.message}" if self.message else self.type_name
        return f"{summary}\n\nOn the server:\n{self.traceback.rstrip()}" if self.traceback else summary


class OverLimitError(csp.NotShareableError, ValueError):
    """A message is too large or too deep."""
