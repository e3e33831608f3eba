"""Gain maps: a small picture that says how much brighter each part of a photo really was."""
