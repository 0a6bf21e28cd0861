"""Which schedule won, for each kind of call on each device."""
