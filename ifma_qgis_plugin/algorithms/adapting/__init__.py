"""SeasonStereo's steps."""

ALGORITHMS = ()
