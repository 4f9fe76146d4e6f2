"""Reports of `costmodel analyze`."""
