"""The tests that run with probes, as regular expressions that match the start of their names."""

import re

LEFT_OUT = r"cocotb_tests/(coverage/|support/|test_core|.*test_(\w*proofs?|reference|structure|generators)\.py)"
"""What is no bench of hdl/, and the bench of the whole core, for which the simulator is quicker."""

RUN_ON = {
    # Beside all the quick benches.
    "bench": [
        r"cocotb_tests/pcie/",
        r"cocotb_tests/(monitor/|.*/test_extremes.py)",
        r"cocotb_tests/arithmetic/test_quarter.py::test_quarter",
        r"cocotb_tests/arithmetic/test_matrix_units.py::test_unit\[(int8_matrix|f16_matrix-8)",
        r"cocotb_tests/memory/test_(pipe.py::test_pipe\[kv260-|paging.py::test_paging\[kv260-|atomic_unit|float_adder)",
        r"cocotb_tests/frontend/test_(batches|commands.py::test_commands\[2|faults)",
        r"cocotb_tests/(fabric/test_shares|slot/test_engine|sm/test_pipeline)",
    ],
    "core": [
        r"tests/programs/test_programs.py::test_output_is_nvidias\[(errors/trap|language/recursion)-rtl",
        r"tests/driver/debugging/test_debugger.py::test_(diverged|stepi|a_)",
        r"tests/driver/(debugging/test_debugger|profiling/test_profiler).py::.*\[kv260",
        r"tests/cores/test_device.py::test_a_chain",
    ],
    "both pipes": [r"tests/sim/lockstep/test_lockstep.py::test_every_configuration\[kcu116-random"],
    "card": [r"tests/sim/pcie/test_card.py::(test_the_aperture|test_a_refused|.*vector_add)"],
}

IN_PART = {
    "cocotb_tests/arithmetic/test_pipe.py::test_pipe": "instruction",
    "cocotb_tests/arithmetic/test_quarter.py::test_quarter": "instruction|segment",
    "cocotb_tests/pcie/test_requester.py::test_requester_under_load[raw]": "full_ports",
    "cocotb_tests/pcie/test_requester.py::test_requester_under_load[ultrascale]": "full_ports",
}
"""Benches of which only some cocotb tests run."""

FOLDERS = sorted({"cocotb_tests/"} | {re.match(r"[\w/]+/", name)[0] for names in RUN_ON.values() for name in names})
"""Where pytest finds them all."""


def device_of(test, is_slow):
    """What the test runs on: a key of `RUN_ON`, or None if it does not contribute."""
    for device, names in RUN_ON.items():
        if any(re.match(name, test) for name in names):
            return device
    return "bench" if test.startswith("cocotb_tests/") and not (is_slow or re.match(LEFT_OUT, test)) else None
