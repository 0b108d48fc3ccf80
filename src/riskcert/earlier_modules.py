"""Lets pickles of earlier releases find their classes."""
