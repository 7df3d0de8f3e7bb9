"""Placing a DSM, measuring change and delivering it."""

ALGORITHMS = ()
