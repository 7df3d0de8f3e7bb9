"""Seasonal variants: the same geometry in another light."""
