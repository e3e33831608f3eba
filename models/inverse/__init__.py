"""Stack-based inverse tone mapping: from an ordinary photo to the light of its scene."""

from models.inverse.expansion import Expansion, StackExposure
from models.inverse.look import Look
from models.inverse.mapper import InverseToneMapper

__all__ = ["Expansion", "InverseToneMapper", "Look", "StackExposure"]
