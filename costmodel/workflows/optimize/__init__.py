"""`optimize` and `cc`: each function compiled our way and clang's, and the faster one kept."""
