"""Figures and the HTML page. They only read results."""
