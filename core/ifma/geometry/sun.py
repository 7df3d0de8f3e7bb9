"""Where the sun stands."""

from __future__ import annotations

from datetime import datetime

import numpy as np

# Imaging satellites pass at about this solar time.
_USUAL_HOUR = 10.5


def sun_direction(when: datetime, ground: np.ndarray) -> np.ndarray:
    """The unit vector (east, north, up), to a few degrees. `when` is in UTC, and midnight means no time."""
    hours = when.hour + when.minute / 60
    turn = np.radians(15 * ((hours + ground[0] / 15 if hours else _USUAL_HOUR) - 12))
    declination = np.radians(-23.44 * np.cos(2 * np.pi * (when.timetuple().tm_yday + 10) / 365.25))
    latitude, towards_equator = np.radians(ground[1]), np.cos(declination) * np.cos(turn)
    north = np.cos(latitude) * np.sin(declination) - np.sin(latitude) * towards_equator
    up = np.sin(latitude) * np.sin(declination) + np.cos(latitude) * towards_equator
    return np.array([-np.cos(declination) * np.sin(turn), north, up])
