"""The `sonoform` command."""

from sonoform.cli.arguments import main

__all__ = ["main"]
