"""Candidate terms and their design matrix: sympy in, arrays out."""
