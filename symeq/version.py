"""The release number, recorded in every result."""

__version__ = "0.1.0"
