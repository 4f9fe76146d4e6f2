"""Reports of `costmodel sfpu`."""
