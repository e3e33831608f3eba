"""What can be wrong with an image, in words fit for whoever sent it."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager


class ImageError(Exception):
    """The image cannot be used. The message names the cause and the remedy."""


class UnknownFormatError(ImageError):
    """The bytes are in no format that is read here."""


class DamagedError(ImageError):
    def __init__(self, kind: str, cause: str) -> None:
        super().__init__(f"The {kind} file is damaged: {cause}. Export or upload it again.")


class AnimatedError(ImageError):
    def __init__(self, kind: str) -> None:
        super().__init__(f"The {kind} file is animated. Save one frame as a still image.")


class TooLargeError(ImageError):
    """The file asks for more than a limit allows."""


class TooManyPixelsError(TooLargeError):
    def __init__(self, pixels: int, limit: int) -> None:
        super().__init__(
            f"Decoding the image takes {pixels:,} pixels, and the limit is {limit:,}. "
            "Send a smaller image or raise DODGEBURN_MAX_PIXELS."
        )


class AlreadyHdrError(ImageError):
    def __init__(self) -> None:
        super().__init__(
            "The image is already HDR, and inverse tone mapping takes an ordinary photo. "
            "To fit it to an ordinary screen, send it to /tonemap (dodgeburn tonemap)."
        )


@contextmanager
def explained(kind: str) -> Iterator[None]:
    """Turns the many ways in which parsers and codecs reject a file into one error."""
    try:
        yield
    except EOFError as error:
        raise DamagedError(kind, "it is cut off") from error
    except (struct.error, LookupError, TypeError, ArithmeticError) as error:
        raise DamagedError(kind, "its header is malformed") from error
    except (ValueError, RuntimeError, OSError, SyntaxError) as error:
        raise DamagedError(kind, " ".join(str(error).split())[:200].rstrip(".")) from error
