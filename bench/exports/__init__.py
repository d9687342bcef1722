"""Final models: their files, and their use on new samples."""
