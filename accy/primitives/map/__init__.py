"""A load and a store, with nothing between them."""
