"""SeasonStereo: curation, land cover, seasonal variants and teacher labels."""
