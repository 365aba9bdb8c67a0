"""Where `tiny`'s block RAMs and multipliers go on an ECP5-85. All other cells are left to nextpnr.

On its own, nextpnr fixes these blocks before it has spread the logic. Its wires then overfill the die.
"""

import re
from pathlib import Path

TABLE = Path(__file__).with_suffix(".txt")
"""A line for each RAM, and each module with multipliers: its name, and the tile of each of its cells."""

_COLUMNS = (4, 13, 22, 31, 40, 49, 58, 69, 78, 87, 96, 105, 114)
SITES = {
    "DP16KD": {(x + 2 * n, y): f"EBR{n}" for y in (22, 46, 70, 82) for x in _COLUMNS for n in range(4)},
    "MULT18X18D": {(x + n, y): f"MULT18_{n}" for y in (10, 34, 58) for x in _COLUMNS for n in (0, 1, 4, 5)},
}


def owner(cell):
    """A cell's name without what Yosys has added."""
    return re.sub(r"\$\d+|\.\$mul.*|(\.\d+)+$|^.*?core\.(sm_0\.)?", "", cell.replace("\\", ""))


def pin(cells):
    """Gives the `cells` of a netlist their sites. Those that the table does not know stay free."""
    tiles = {name: rest for name, *rest in map(str.split, TABLE.read_text().splitlines())}
    for name, cell in sorted(cells.items()):
        if cell["type"] in SITES and tiles.get(owner(name)):
            x, y = map(int, tiles[owner(name)].pop(0).split(","))
            cell["attributes"]["BEL"] = f"X{x}/Y{y}/{SITES[cell['type']][x, y]}"
