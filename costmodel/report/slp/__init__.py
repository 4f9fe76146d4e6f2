"""Reports of `costmodel slp`."""
