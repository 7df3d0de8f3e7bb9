"""What follows a DSM: placing it, measuring change, and delivering it. Loads neither torch nor numba."""
