"""Each kind of job, described once and without torch."""

from pipeline.kinds.base import Kind, KindName
from pipeline.kinds.inverse import INVERSE, InverseOptions
from pipeline.kinds.tonemap import TONEMAP, TonemapOptions

__all__ = ["KINDS", "InverseOptions", "Kind", "KindName", "Options", "TonemapOptions"]

Options = TonemapOptions | InverseOptions

KINDS: dict[KindName, Kind] = {kind.name: kind for kind in (TONEMAP, INVERSE)}
