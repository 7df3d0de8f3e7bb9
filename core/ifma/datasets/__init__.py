"""Labelled stereo pairs as users have them on disk."""
