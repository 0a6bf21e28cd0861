"""Tests and times accy on a CUDA machine, from a bare checkout, in under ten minutes."""
