"""Grids of data sets, methods and seeds, run resumably and summarised."""
