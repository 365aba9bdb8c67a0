import re

from tests.compatibility import page


def test_the_page_is_current():
    assert page.PAGE.read_text() == page.page(), "run: python -m tests.compatibility.page"


def test_functions_are_sorted_by_whether_they_work():
    lists = re.findall(r"\*\*(?:Working|Refused) \(\d+\):\*\* (.*?)\.", page.page(), re.DOTALL)
    runtime, runtime_refused, driver, driver_refused = (re.split(r",\s", names) for names in lists)
    assert "Malloc" in runtime
    assert "GraphicsMapResources" in runtime_refused
    assert "MemAlloc" in driver
    assert "GraphicsMapResources" in driver_refused
