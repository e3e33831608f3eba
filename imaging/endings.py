"""The endings by which images are found in a folder. Reading itself goes by the bytes."""

ENDINGS = (
    *(".exr", ".sxr", ".hdr", ".pic", ".rgbe", ".xyze", ".pfm", ".tif", ".tiff", ".btf"),
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".jfi", ".jif", ".mpo", ".insp"),
    *(".png", ".webp", ".avif", ".jxl", ".heic", ".heif", ".hif", ".jxr", ".wdp", ".hdp"),
    *(".bmp", ".dib", ".gif", ".ppm", ".pgm", ".pbm", ".pnm"),
    *(".jp2", ".jpf", ".jpx", ".j2k", ".j2c"),
    *(".dng", ".cr2", ".cr3", ".crw", ".nef", ".nrw", ".arw", ".sr2", ".srf", ".raf", ".orf"),
    *(".ori", ".rw2", ".rwl", ".raw", ".pef", ".srw", ".mrw", ".3fr", ".fff", ".iiq", ".erf"),
    *(".kdc", ".dcr", ".mef", ".mos"),
)
