"""How much disk a job's results may take, told from its image's size before it is accepted."""

from pipeline.kinds import Options

# Bytes a pixel with alpha, were nothing saved by compression.
_LOSSLESS = {
    "tonemap": {"png": 4, "png16": 8, "tiff": 8},
    "inverse-tonemap": {"exr": 8, "hdr": 4, "tiff": 16, "png": 8},
}
_HEADERS_AND_METADATA = 100_000


def most_result_bytes(width: int, height: int, options: Options) -> int:
    shrink = min(1, (options.max_size or max(width, height)) / max(width, height))
    jpeg = 1.2 if options.quality <= 92 else 4.5  # as for pure noise
    lossy = jpeg if options.format == "jpeg" else jpeg + 2  # with alpha or a gain map
    result = _LOSSLESS[options.kind].get(options.format, lossy)
    each_pixel = result + jpeg * len(options.extra_files)
    return round(width * height * shrink**2 * each_pixel) + _HEADERS_AND_METADATA
