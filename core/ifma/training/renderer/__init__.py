"""Synthetic landscapes and their satellite views. Lengths are metres; x runs along columns, y down rows."""
