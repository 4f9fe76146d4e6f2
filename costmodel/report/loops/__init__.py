"""The reports of `costmodel loop`."""
