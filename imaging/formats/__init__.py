"""One module a file format. Each has `probe` and `decode`, and `encode` if it is written."""
