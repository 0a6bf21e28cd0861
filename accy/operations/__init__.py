"""The public functions. Each checks its arguments, and composes primitives."""
