"""Errors that the models raise."""


class WeightsError(Exception):
    """A model's weights are missing, damaged or of another kind."""


class DeviceError(Exception):
    """The models do not run on the device that was asked for."""
