"""Numerical pieces: arrays in, arrays out."""
