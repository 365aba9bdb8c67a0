"""The hardware: synthesizable Amaranth, a folder a block."""
