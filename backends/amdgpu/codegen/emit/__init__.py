"""Writes assembly text, in the form that llc gives it."""
