"""Text that is safe to print."""


def printable(text: object) -> str:
    """File names and messages about them may hold escape codes, which a terminal would obey."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))
