"""One report from the recordings of a job's ranks."""
