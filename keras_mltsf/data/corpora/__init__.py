"""One `prepare` function a corpus. Each returns the rows of its splits."""
