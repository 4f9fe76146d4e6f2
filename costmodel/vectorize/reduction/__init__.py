"""What the vectorizers of straight-line code and of loops share."""
