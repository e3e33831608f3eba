"""Training the tone mappers, on ordinary photos only."""
