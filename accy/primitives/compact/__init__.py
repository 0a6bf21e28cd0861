"""Selection by a mask."""
