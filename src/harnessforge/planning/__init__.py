"""Stage 1: from a repository's history to proved milestones. Start at `planner.py`."""
