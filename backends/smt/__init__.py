"""Formulas over bit vectors and IEEE floats, and the solver that decides them. Nothing here knows an instruction."""
