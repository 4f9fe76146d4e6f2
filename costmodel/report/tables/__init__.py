"""Reports of `costmodel targets`."""
