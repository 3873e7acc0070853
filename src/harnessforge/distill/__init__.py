"""Stage 3: turns recorded episodes into cards and datasets. Start at `distiller.py`."""
