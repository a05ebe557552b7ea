"""Scores recorded runs, compares them and reports on them."""
