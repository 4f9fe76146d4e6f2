"""`costmodel targets`: making, editing, checking, comparing and calibrating tables."""
