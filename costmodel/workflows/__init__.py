"""What joins prices to measurements."""
