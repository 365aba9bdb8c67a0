"""A small case for each kind of input that once gave a traceback, a wrong result, or a cost beyond all proportion.

The large ones would take minutes or gigabytes if their cost grew with the square of their size.
"""

import re
import struct

import pytest

from baikal import ptx
from baikal.cuda import binary
from baikal.driver.errors import RefusalError
from baikal.driver.loader import fatbin
from baikal.driver.loader.lines import SourceLines
from baikal.ptx.lowering import context
from tests.fuzz.targets import onnx
from tests.fuzz.targets.elf import elf_file
from tests.fuzz.targets.fatbin import LZ4, ZSTD, container, entry
from tests.onnx.building import Net
from tests.ptx.running import HEADER, assemble, text

LARGE = 1_000_000


def named(*cases):
    return [pytest.param(*case[1:], id=case[0]) for case in cases]


@pytest.mark.parametrize(
    ("source", "cause"),
    named(
        ("skipped braces", text("{ .pragma }; " * 2000), "expected ';', found '}'"),
        ("braces in an attribute", text("{ .local .attribute(}) .b8 x; " * 2000), "expected ')', found '}'"),
        ("open strings", HEADER + '"\\' * LARGE, "this string never ends"),
        ("many dimensions", HEADER + ".global .b8 x" + "[4000000000]" * 500 + ";", "the limit is 4 GiB"),
        ("empty rows", HEADER + ".global .b8 x[2][] = {{1, 2}};", "only the first dimension of x may be empty"),
        ("gaps", HEADER + ".global .b8 x[2][2000000000] = {{}, {1}};", "initialisers skip more than"),
        ("bound on threads", HEADER + ".entry test() .maxntid 32, -1 {}", ".maxntid needs one to three numbers"),
        ("many bounds", HEADER + ".entry test() .reqntid 1, 1, 1, 2 {}", ".reqntid needs one to three numbers"),
        ("kernel's parameters", text("", parameters=".param .b8 x[1 << 31]"), "the limit is 32,764"),
        ("called", text("call f, (r0);", ".func f(.param .b8 x[1 << 31]) {}"), "x must have 1 to 32,768 bytes"),
        ("registers", text("call f, (r0);", ".func f(.reg .b128 x[1 << 27]) {}"), "x must have 1 to 32,768 bytes"),
        ("result", text("call f;", ".func (.shared .b8 x) f() {}"), "x must be a .reg or a .param"),
        ("empty vector", text("setp.lt.f64 p0, d0, {};"), "expected an operand of 64 bits"),
        ("family", text("call f;", ".func (.reg .b32 x<2>) f() {}"), "f has numbered parameters"),
    ),
)
def test_ptx_is_refused(source, cause):
    with pytest.raises(ptx.PtxError, match=re.escape(cause)):
        assemble(source)


@pytest.mark.parametrize(
    ("body", "before"),
    named(
        ("labels", "call f;" * 200, ".func f() {" + "{ a: }" * 200 + "}"),
        ("declarations", "{ .param .b8 x[32768]; }" * 3, ""),
        ("arguments", ".param .b8 x[4096];" + "call d0, (x);" * 30, ""),
        ("results", "call f;" * 30, ".func (.param .b8 x[4096]) f() { call f; }"),
        ("jump tables", "t: .branchtargets a" + ", a" * 200 + "; a:" + "@p0 brx.idx r0, t;" * 200, ""),
        ("constants", "isspacep.const p0, d0;" * 200, "".join(f".const .b8 c{n};" for n in range(200))),
        (
            "functions",
            "".join(f"call g{n};" for n in range(50)),
            ".func f() {" + "ret;" * 40 + "}" + "".join(f".func g{n}() {{{'call f;' * 20}}}" for n in range(50)),
        ),
    ),
)
def test_all_that_multiplies_counts_against_the_limit(body, before, monkeypatch):
    monkeypatch.setattr(context, "MAX_KERNEL_STATEMENTS", 20_000)
    with pytest.raises(ptx.LimitError, match="expands to more than 20,000 statements"):
        assemble(text(body, before))


def test_long_runs_are_read_once():
    unused = ".func f() {" + "mov.u32 " * (LARGE // 8) + "}"
    source = text("call d0;", unused) + "\n" * LARGE + "// .file"
    assert SourceLines([ptx.Source("a.ptx", source)]).applied(assemble(source)).code
    with pytest.raises(ptx.MalformedError, match="is not declared"):
        assemble(text(f"mov.u32 r0, r{'1' * LARGE};"))


def test_a_byte_of_an_address_fills_its_whole_element():
    module = ptx.link([ptx.Source("a.ptx", HEADER + ".global .b8 x; .global .u64 y[2] = {0xff00(x), 7};")])
    assert module.variables["y"].image({"x": 0x112233}.get) == struct.pack("<2Q", 0x22, 7)


def with_field(data, offset, value):
    return data[:offset] + struct.pack("<I", value) + data[offset + 4 :]


@pytest.mark.parametrize(
    ("data", "cause"),
    named(
        ("payload beyond its entry", container(with_field(entry(b"x"), 16, 1000), entry(b"y")), "header is wrong"),
        ("claim of zstd", container(entry(b"x", ZSTD, claimed_bytes=1 << 29)), "claims 536,870,912 bytes"),
        ("claim of lz4", container(entry(b"x", LZ4, claimed_bytes=1 << 27)), "does not decompress"),
        ("cut text", container(entry(b"x" * 1000, ZSTD, claimed_bytes=2000)), "does not decompress"),
        ("many bombs", container(entry(b"x", ZSTD, claimed_bytes=1 << 27)) * 100, "claims 13,421,772,800 bytes"),
    ),
)
def test_a_fat_binary_is_refused(data, cause):
    with pytest.raises(RefusalError, match=cause):
        fatbin.sources(data, "program")


def test_a_name_ends_with_its_entrys_header():
    ((first, _),) = fatbin.containers(container(with_field(entry(b"x", file=b"n" * 16), 36, 1000), entry(b"y")))
    assert first.file == "n" * 16


def test_an_elf_file_that_names_one_part_many_times(tmp_path):
    endless = b"n" * 8 * LARGE
    data = elf_file({b".dynamic": struct.pack("<2Q", 1, 0) * 1000, b".dynstr": endless})
    headers = [data[start : start + 64] for start in range(len(data) - 4 * 64, len(data), 64)]
    (path := tmp_path / "program").write_bytes(data[:60] + struct.pack("<H", 65_000) + data[62:] + headers[2] * 64_996)
    assert sum(map(len, binary.read(path).libraries)) in range(1000, len(endless))


def test_an_empty_tensor_whose_other_dimensions_are_huge():
    net = Net()
    result = net.Relu(net.input(net.normal(1), shape=[0, 1 << 62, 5]))
    assert not onnx.accepts(net.model(result).SerializeToString())


def test_a_models_output_without_a_name():
    assert not onnx.accepts(Net().model("").SerializeToString())


def test_a_constant_node_that_lacks_its_only_input():
    net = Net()
    assert not onnx.accepts(net.model(net.Max("")).SerializeToString())


def test_padding_that_leaves_less_than_nothing():
    net = Net()
    result = net.ConvTranspose(net.input(net.normal(1, 2, 32)), net.normal(2, 5, 1), pads=[0, 40])
    assert not onnx.accepts(net.model(result).SerializeToString())


@pytest.mark.parametrize(("taps", "is_accepted"), [(1 << 16, True), (1 << 31, False)])
def test_a_long_window_over_a_long_axis(taps, is_accepted):
    net = Net()
    result = net.AveragePool(net.input(net.normal(1), shape=[1, 1, 1 << 17]), kernel_shape=[taps], pads=[0, taps - 1])
    assert onnx.accepts(net.model(result).SerializeToString()) == is_accepted


def test_huge_pads_that_cancel():
    net = Net()
    result = net.Pad(net.input(net.normal(4)), [-(1 << 40), 1 << 40], mode="edge")
    assert not onnx.accepts(net.model(result).SerializeToString())
