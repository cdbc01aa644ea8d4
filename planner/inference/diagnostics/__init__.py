"""Tests behind the warning flags. `guessing` and `trend` import no numpy, because ingesting a sheet runs them."""
