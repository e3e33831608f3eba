"""The product: from a job's input files and options to its result."""
