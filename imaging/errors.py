"""What can be wrong with an image, in words fit for whoever sent it."""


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


class MissingExtraError(ImageError):
    def __init__(self, kind: str, extra: str) -> None:
        super().__init__(
            f"Reading {kind} files needs the '{extra}' extra, which is not installed. "
            f"Run: pip install 'dodgeburn[{extra}]'"
        )


class TooManyPixelsError(ImageError):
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
