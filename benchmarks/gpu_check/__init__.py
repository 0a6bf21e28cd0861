"""Everything worth doing on a CUDA machine, from a bare checkout, in under ten minutes."""
