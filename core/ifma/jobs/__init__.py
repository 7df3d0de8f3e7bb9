"""One function a command: the Python API. Each returns its result as a dictionary that JSON can hold."""
