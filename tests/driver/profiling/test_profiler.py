"""The counters, against kernels whose counts are known by construction, and the forms in which `run` shows them."""

import json
import os
import shutil
import subprocess
from html.parser import HTMLParser
from pathlib import Path

import pytest

from baikal.arch.config import WARP_SIZE, Config
from baikal.cuda import compiler
from tests.programs.running import TIMEOUT_SECONDS, baikal, messages, on_model

KNOWN = Path(__file__).with_name("known.cu")
HOSTILE = '<script>document.title = "run"</script> &amp;'


def run(*options, choice, config="tiny", program=KNOWN):
    result = baikal("run", "--config", config, *options, program, choice)
    assert (result.returncode, messages(result)) == (0, []), result.stderr
    return result


def kernels(path):
    return [each for each in json.loads(path.read_text())["operations"] if each["kind"] == "kernel"]


@pytest.fixture(scope="module", params=["tiny", "kv260", pytest.param("tiny,sms=2", marks=pytest.mark.full)])
def counted(request, tmp_path_factory):
    stats = tmp_path_factory.mktemp("counted") / "stats.json"
    run("--stats", stats, choice="counts", config=request.param)
    names = ("spread", "clashing", "twice", "chain", "narrow_chain", "chase", "wait")
    return Config.parse(request.param), dict(zip(names, kernels(stats), strict=True))


def test_the_causes_add_up_to_each_kernels_cycles(counted):
    config, found = counted
    for kernel in found.values():
        cycles = kernel["end"] - kernel["start"]
        assert (kernel["counts"]["kernel_cycles"], kernel["overlaps"]) == (cycles, 0)
        assert kernel["counts"]["warp_instructions"] == kernel["warp_instructions"]
        assert sum(kernel["cycle_split"].values()) == config.sms * cycles
        # One block leaves the other SMs empty, and its own only while it starts and ends.
        assert 0 < kernel["cycle_split"]["no_warp"] - (config.sms - 1) * cycles < 200


def test_each_kind_of_stall_is_named(counted):
    config, found = counted
    chain, chase, wait = (found[name]["cycle_split"] for name in ("narrow_chain", "chase", "wait"))
    # 200 steps, and a conversion at a quarter of their rate. The exit takes no pipe.
    assert chain["arithmetic"] == (200 + 4) * config.beats
    busy = [found["narrow_chain"]["counts"][f"{unit}_cycles"] for unit in ("lanes", "quarter", "f64", "matrix")]
    assert busy == [200 * config.beats, 4 * config.beats, 0, 0]
    assert chain["result"] > 200 * 6
    assert (chain["load"], chain["barrier"], chain["page"]) == (0, 0, 0)
    assert chase["load"] > 49 * 64 > 10 * chase["result"]
    assert found["chain"]["cycle_split"]["code"] > 64
    assert chain["code"] < 64 or config.sms > 1  # there the launch before may have warmed the other SM's cache
    idle = sum(wait.values()) - wait["arithmetic"] - wait["no_warp"]
    assert 0.4 < wait["barrier"] / idle < 0.55


def test_bank_conflicts(counted):
    config, found = counted
    spread, clashing = found["spread"]["counts"], found["clashing"]["counts"]
    assert spread["shared_beats"] == clashing["shared_beats"] == 2 * config.beats
    assert (spread["shared_conflicts"], clashing["shared_conflicts"]) == (0, 2 * config.beats * (config.lanes - 1))
    assert spread["l1_conflicts"] == clashing["l1_conflicts"] == 0


def test_lines_hits_and_bytes(counted):
    _, found = counted
    keys = ("lines", "lines_loaded", "l1_misses", "read_beats", "write_beats")
    assert [found["twice"]["counts"][key] for key in keys] == [17, 16, 8, 8 * 8, 8]
    assert [found["chase"]["counts"][key] for key in keys] == [51, 50, 50, 50 * 8, 8]
    assert (found["twice"]["ratios"]["l1_hit_rate"], found["chain"]["ratios"]["l1_hit_rate"]) == (0.5, None)
    assert found["spread"]["counts"]["tlb_misses"] == 1


def test_lanes_and_occupancy(counted):
    _, found = counted
    assert [found[name]["ratios"]["lane_utilisation"] for name in ("chain", "narrow_chain")] == [1, 8 / WARP_SIZE]
    assert found["narrow_chain"]["counts"]["thread_operations"] == 8 * 201
    for name, warps in (("chase", 1), ("wait", 2)):
        counts = found[name]["counts"]
        assert 0 < warps * counts["kernel_cycles"] - counts["warp_cycles"] < 200 * warps


def test_profiling_changes_no_cycle_count(tmp_path):
    """In a graph, so that the host's pace has no part in the gaps either."""
    times = []
    for options in ([], ["--profile", "--trace", tmp_path / "trace.json", "--report", tmp_path / "report.html"]):
        run("--stats", tmp_path / "stats.json", *options, choice="graph")
        found = kernels(tmp_path / "stats.json")
        times.append([(each["start"] - found[0]["end"], each["end"] - found[0]["end"]) for each in found[1:]])
    assert times[0] == times[1] != []
    unwatched, watched = (run(*options, choice="alone").stderr.split("\n")[0] for options in ([], ["--profile"]))
    assert unwatched.partition("tiny: ")[2] == watched.partition("tiny: ")[2] != ""


def test_profile_prints_each_kernel_with_its_hottest_line():
    parts = run("--profile", "--memory", "random:1", choice="counts").stderr.split("\nkernel ")[1:]
    printed = {part.partition(": ")[0]: part for part in parts}
    assert "48 in 16 beats of shared memory" in printed["void banks<32>(int*)"]
    assert "50.0% of 16 lines" in printed["twice(int const*, int*, int)"]
    chain = printed["chain(float*, float)"]
    assert "in 2 launches" in chain
    assert "lane utilisation  62.5%" in chain
    hottest = next(line for line in chain.splitlines() if "known.cu" in line)
    assert hottest.endswith(HOSTILE)
    assert int(hottest.partition("%")[0]) > 80


def arrows_and_tracks(path):
    events = json.loads(path.read_text())["traceEvents"]
    names = {each["tid"]: each["args"]["name"] for each in events if each["name"] == "thread_name"}
    slices = [each for each in events if each["ph"] == "X"]

    def enclosing(end):
        (found,) = (each for each in slices if each["tid"] == end["tid"] and 0 < end["ts"] - each["ts"] < each["dur"])
        return found["name"].partition("(")[0]

    starts, ends = ({each["id"]: enclosing(each) for each in events if each["ph"] == phase} for phase in "sf")
    tracks = {each["name"].partition("(")[0]: names[each["tid"]] for each in events if each["ph"] in "Xi"}
    return {(starts[number], ends[number]) for number in starts}, tracks


def test_trace_has_streams_copies_faults_and_arrows(tmp_path):
    run("--trace", tmp_path / "trace.json", "--stats", tmp_path / "stats.json", choice="streams")
    arrows, tracks = arrows_and_tracks(tmp_path / "trace.json")
    assert ("spin", "twice") in arrows
    assert tracks["chase"] == tracks["twice"] == tracks["copy of 256 bytes"] != tracks["spin"]
    assert tracks["page fault"] == "Page faults"
    chase, spin, twice = kernels(tmp_path / "stats.json")
    assert [each["overlaps"] for each in (chase, spin, twice)] == [1, 1, 0]
    assert chase["counts"]["warp_instructions"] > chase["warp_instructions"]
    assert spin["counts"]["warp_instructions"] == spin["warp_instructions"] + chase["warp_instructions"]
    assert twice["cycle_split"]["page"] > 0


@pytest.mark.parametrize("device", ["rtl", "model"])
def test_trace_shows_a_graphs_edges(device, tmp_path):
    run("--device", device, "--trace", tmp_path / "trace.json", choice="graph")
    arrows, tracks = arrows_and_tracks(tmp_path / "trace.json")
    first, last = "void banks<1>", "void banks<32>"
    assert arrows >= {(first, "chase"), (first, "twice"), ("chase", last), ("twice", last)}
    assert device == "model" or tracks["chase"] != tracks["twice"]


def test_the_scrub_between_two_programs_takes_no_streams_number(tmp_path):
    trace, twice = tmp_path / "trace.json", ("sh", "-c", '"$0" race && "$0" race', compiler.build(KNOWN))
    assert on_model("--config", "tiny", "--trace", trace, *twice).returncode == 0
    events = json.loads(trace.read_text())["traceEvents"]
    tracks = {each["args"]["name"] for each in events if each["name"] == "thread_name"}
    assert {name for name in tracks if name.startswith("Stream")} == {"Stream 1", "Stream 2"}


def test_serial_tells_a_race():
    assert int(run(choice="race").stdout) < int(run("--serial", choice="race").stdout) == 4


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.texts.append(data)


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    program = shutil.copy(compiler.build(KNOWN), folder / "<img src=x>")
    run("--report", folder / "report.html", choice="counts", program=program)
    return folder / "report.html"


def check_page(text):
    page = Page(text)
    assert not [tag for tag, attributes in page.tags if tag == "script" or {"src", "href"} & attributes.keys()]
    assert {"Profile of <img src=x>", "void banks<32>(int*)", "Source line", "PTX line"} <= set(page.texts)
    assert any(each.endswith(HOSTILE) for each in page.texts)
    assert any(each.startswith("fma.rn.f32") for each in page.texts)
    classes = [(tag, attributes.get("class")) for tag, attributes in page.tags]
    assert [classes.count(each) for each in (("g", "kernel"), ("circle", "point"), ("polyline", "roof"))] == [7, 6, 1]


def test_report_is_self_contained_and_names_stay_text(report):
    check_page(report.read_text())


@pytest.mark.full
def test_report_in_a_browser(report, tmp_path):
    if not (browser := next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)):
        pytest.skip("needs Chromium")
    # The report is framed by a page of ours, which writes down how the browser has laid it out.
    (tmp_path / "probe.html").write_text(f"""<iframe src="{report.as_uri()}" width=1200 onload="
        const page = this.contentDocument, sizes = {{}};
        for (const kind of ['#timeline', '#timeline .kernel rect', '.point', '.roof', '.bar'])
            sizes[kind] = [...page.querySelectorAll(kind)].map(each => each.getBoundingClientRect().width);
        document.body.textContent = JSON.stringify([page.title, sizes, page.documentElement.outerHTML])"></iframe>""")
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
    flags = ["--headless", "--disable-gpu", "--no-first-run", "--allow-file-access-from-files", *quiet]
    flags += [f"--user-data-dir={tmp_path / 'profile'}", *(["--no-sandbox"] if os.geteuid() == 0 else [])]
    command = [browser, *flags, "--dump-dom", (tmp_path / "probe.html").as_uri()]
    shown = subprocess.run(command, capture_output=True, text=True, check=True, timeout=TIMEOUT_SECONDS).stdout
    title, widths, document = json.loads("".join(Page(shown).texts))
    assert title == "Baikal profile of <img src=x>"
    check_page(document)
    assert all(found and max(found) > 5 for found in widths.values())
    assert 0.3 < sum(widths["#timeline .kernel rect"]) / widths["#timeline"][0] < 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--serial"], "--serial needs the RTL or hardware"),
        (["--waves-kernel", "chain"], "--waves-kernel needs --waves FILE"),
        (["--trace", "out", "--stats", "./out"], "two options would both write"),
        (["--trace", "kernel.cu"], "kernel.cu is a program"),
    ],
)
def test_refusals(options, message, tmp_path):
    result = on_model(*options, "true", cwd=tmp_path)
    assert result.returncode
    assert message in messages(result)[0]
