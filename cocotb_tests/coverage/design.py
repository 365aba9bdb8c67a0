"""What is measured: `kv260` with two accelerator slots, the core with both pipes, and the PCIe block with each link."""

import pickle
from pathlib import Path

from baikal.arch import pcie
from baikal.arch.config import Config
from baikal.hdl import emit
from baikal.hdl.core import Core
from baikal.hdl.pcie import Endpoint, RawLink, UltraScaleLink
from baikal.sim.pcie.board import Board
from baikal.support import cache
from baikal.tools import cores, sources
from cocotb_tests.coverage import constants, points
from cocotb_tests.slot.bench import CORES

WITH_SLOTS = Config.parse(",core=".join(["kv260", *CORES]))
WITH_BOTH_PIPES = Config.parse("kcu116")


def core(config, trace=False):
    return Core(config, trace=trace, cores=cores.load_all(config))


def card():
    return Board(Config.parse("kv260"), build_hash=0)


def denominator():
    """A dict from each point to the mask of its bits that can change. A choice has one bit."""

    def save(folder):
        links = RawLink(pcie.Identity()), UltraScaleLink()
        designs = core(WITH_SLOTS), core(WITH_BOTH_PIPES), *map(Endpoint, links)
        (folder / "points.pickle").write_bytes(pickle.dumps(changeable(*designs)))

    key = [str(sources.build_hash()), *map(Path, (__file__, constants.__file__, points.__file__))]
    folder = cache.cached("coverage-points", key, save, doing="listing what there is to cover")
    return pickle.loads((folder / "points.pickle").read_bytes())


def changeable(*components):
    found = {}
    for component in components:
        circuits = []
        with points.elaborating(circuits.append):
            emit.to_rtlil(component)
        known = constants.Constants(circuits)
        for circuit in circuits:
            for module in circuit.points:
                for point, nets in module.items():
                    mask = sum(known.varies(circuit, net) << bit for bit, net in nets.items())
                    found[point] = found.get(point, 0) | mask
    return {point: mask for point, mask in found.items() if mask and point.file}  # a ResetInserter's arm has no line
