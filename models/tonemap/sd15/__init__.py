"""The published model of Zhu et al. (CVPR 2024), on Stable Diffusion 1.5."""

from models.tonemap.sd15.backbone import load

__all__ = ["load"]
