"""The most that a file may ask of a decoder."""

DEFAULT_MAX_PIXELS = 200_000_000
