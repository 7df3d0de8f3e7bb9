"""The memory that a DSM takes, as measured on rendered towns. Standard library only: QGIS imports this."""

_BASE_GB, _GB_PER_THREAD = 0.7, 0.35


def gigabytes_for(threads: int) -> float:
    return round(_BASE_GB + _GB_PER_THREAD * threads, 1)


def threads_within(gigabytes: float) -> int:
    """At least one."""
    return max(1, int((gigabytes - _BASE_GB) / _GB_PER_THREAD))
