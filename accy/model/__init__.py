"""Kernels, pipelines and plans as frozen values. Knows no operation and no back end."""
