"""Errors that the models raise."""


class WeightsError(Exception):
    """A model's weights are missing, damaged or of another kind."""
