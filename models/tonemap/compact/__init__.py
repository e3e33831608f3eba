"""The default backbone: the method on luma in pixel space, small enough for a CPU."""
