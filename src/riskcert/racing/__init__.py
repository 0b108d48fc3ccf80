"""Choosing among candidates when every result is a paid call."""
