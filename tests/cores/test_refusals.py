"""A model or a core that cannot be built is refused with the cause."""

import functools
import json
import operator
import re

import numpy as np
import pytest

from baikal.arch.config import Config, ConfigError
from baikal.errors import BaikalError
from baikal.tools import cores
from tests.cores import models

RNG = np.random.default_rng(0)
DENSE, TREES, CNN = models.dense(RNG), models.trees(RNG, "classify", 2, 2), models.cnn(RNG)
VERILOG = {"kind": "verilog", "files": ["core.v"], "module": "core", "beats": {"a": 1, "b": 1}}
PORTS = "input [7:0] a_tdata, input a_tvalid, output a_tready, output [7:0] b_tdata, output b_tvalid, input b_tready"
TOO_DEEP = functools.reduce(lambda node, _: [0, 0, node, 1], range(9), 1)


def refusal(folder, description, ports=PORTS):
    (folder / "core.v").write_text(f"module core({ports}); endmodule")
    (folder / "core.json").write_text(json.dumps(description))
    with pytest.raises(BaikalError, match=re.escape(str(folder / "core.json"))) as error:
        cores.load(str(folder / "core.json"))
    return str(error.value)


@pytest.mark.parametrize(
    ("model", "path", "value", "cause"),
    [
        (DENSE, ["kind"], "lstm", "kind is one of dense, trees"),
        (DENSE, ["layers", 1, "weights", 3], [1] * 31, "layers[1].weights[3] must be a list of 32; got 31"),
        (DENSE, ["layers", 0, "weights", 2, 5], 128, "weights[2][5] must be a whole number, -128 to 127; got 128"),
        (DENSE, ["layers", 0, "weights", 0, 0], 0.5, "got 0.5"),
        (DENSE, ["layers", 2, "biases"], [0], "layers[2].biases must be a list of 5; got 1"),
        (DENSE, ["layers", 0, "activation"], "tanh", "unknown key 'activation'"),
        (DENSE, ["input_bits"], 12, "8 or 16; got 12"),
        (TREES, ["task"], "rank", "task must be classify or regress"),
        (TREES, ["trees", 1, 0], 16, "the feature of trees[1] must be a whole number, 0 to 15"),
        (TREES, ["trees", 1, 2, 1], 200, "the threshold of trees[1].left"),
        (TREES, ["trees", 0, 3, 3], 1 << 15, "the leaf trees[0].right.right"),
        (TREES, ["trees", 0], TOO_DEEP, "deeper than 8"),
        (CNN, ["convolution", "weights", 0], [[0] * 3] * 3, "convolution.weights[0] must be a list of 2; got 3"),
        (CNN, ["dense", "weights", 0], [0] * 225, "must be a list of 196; got 225"),
        (CNN, ["dense"], {}, "dense lacks 'weights'"),
        (VERILOG, ["module"], "other", "no module other"),
        (VERILOG, ["files"], ["lost.v"], "there is no file"),
        (VERILOG, ["beats"], {"a": 1}, "beats must name the streams of core: a, b"),
        (VERILOG, ["beats", "a"], 5000, "an event is 1 to 4096 beats"),
    ],
)
def test_a_wrong_value(tmp_path, model, path, value, cause):
    model = json.loads(json.dumps(model))
    functools.reduce(operator.getitem, path[:-1], model)[path[-1]] = value
    assert cause in refusal(tmp_path, model)


def test_wrong_ports(tmp_path):
    assert "the input gain, which a slot cannot drive" in refusal(tmp_path, VERILOG, PORTS + ", input gain")
    assert "stream b of core has no TREADY" in refusal(tmp_path, VERILOG, PORTS.removesuffix(", input b_tready"))


def test_a_configuration_names_its_cores():
    assert Config.parse("kv260").cores == () and Config.parse("trigger").cores == ("dense",)
    chain = Config.parse("trigger,core=cnn,core=mine.json")
    assert chain.cores == ("cnn", "mine.json") and str(chain) == "trigger,core=cnn,core=mine.json"
    with pytest.raises(BaikalError, match=r"mine\.json is neither a file nor one of the samples: classifier, cnn"):
        cores.files(chain)
    with pytest.raises(ConfigError, match="at most 4 slots"):
        Config.parse("tiny" + ",core=cnn" * 5)


def test_whole_numbers_may_have_a_point(tmp_path):
    (tmp_path / "plain.json").write_text(json.dumps(DENSE))
    (tmp_path / "pointed.json").write_text(json.dumps(json.loads(json.dumps(DENSE), parse_int=float)))
    events = RNG.integers(-100, 100, (8, DENSE["inputs"]))
    plain, pointed = (cores.model(str(tmp_path / name)).reference(events) for name in ("plain.json", "pointed.json"))
    assert np.array_equal(plain, pointed)
