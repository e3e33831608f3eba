"""Bytes to and from linear light: float32, BT.709 primaries, 1.0 at SDR white."""
