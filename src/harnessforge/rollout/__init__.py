"""Stage 2: runs chains."""
