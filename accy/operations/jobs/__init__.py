"""The jobs that scans and segment operations end in, with any arithmetic."""
