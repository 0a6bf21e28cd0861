"""Each family's kernel declarations, candidate schedules and pipelines."""
