"""Merges real exposures into one image of the scene's light. It works on arrays, without torch."""
