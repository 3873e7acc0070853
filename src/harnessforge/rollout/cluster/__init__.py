"""A run's jobs on a Ray cluster. `driver` hands them out and keeps the records; `worker` does them."""
