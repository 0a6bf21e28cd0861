"""Writes a pipeline and its compiled kernels to a folder, and reads them back."""
