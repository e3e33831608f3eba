"""Training of the inverse tone mapper: `python -m training.inverse --help`."""
