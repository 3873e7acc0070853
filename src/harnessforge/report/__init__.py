"""Looking at a forge: the static report, the comparison of two runs, and samples for review. Start at `site.py`."""
