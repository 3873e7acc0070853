"""The host's side of a sandbox's files: a pool of folders, restored from snapshots and saved as snapshots."""
