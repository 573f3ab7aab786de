import contextlib
import json
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import symeq
from symeq.results.storage import _checksum

STORED = sorted((Path(__file__).parent / "stored").glob("*.json"))
JUNK = st.sampled_from([None, True, -1, 0, 10**30, 0.5, "", "x", [], [[]], {}, ["Symbol"], ["Pow", 9, 10**9]])


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("damaged") / "result.json"


@settings(max_examples=60)
@given(stored=st.sampled_from(STORED), place=st.floats(0, 1), lost=st.integers(0, 40), put=st.binary(max_size=3))
def test_damaged_bytes_give_the_same_result_or_an_error(path, stored, place, lost, put):
    raw = stored.read_bytes()
    at = int(place * len(raw))
    path.write_bytes(raw[:at] + put + raw[at + lost :])
    with contextlib.suppress(symeq.SymeqError):
        assert repr(symeq.load(path)) == repr(symeq.load(stored))


@settings(max_examples=100)
@given(stored=st.sampled_from(STORED), junk=JUNK, data=st.data())
def test_a_forged_file_gives_a_result_of_its_kind_or_an_error(path, stored, junk, data):
    document = json.loads(stored.read_text())
    parent, key = document, "fields"
    for _ in range(data.draw(st.integers(0, 6))):
        if isinstance(node := parent[key], dict | list) and node:
            parent, key = node, data.draw(st.sampled_from(list(node) if isinstance(node, dict) else range(len(node))))
    parent[key] = junk
    path.write_text(json.dumps(document | {"sha256": _checksum({name: document[name] for name in ("kind", "fields")})}))
    with contextlib.suppress(symeq.SymeqError):
        assert type(symeq.load(path)) is type(symeq.load(stored))


def test_a_huge_file_is_refused_unread(path):
    with path.open("wb") as file:
        file.truncate(10**9)
    with pytest.raises(symeq.SymeqError, match="at most 250,000,000 bytes"):
        symeq.load(path)


CAPPED = """
import resource, sys, symeq
symeq.load(sys.argv[1])
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 200_000_000,) * 2)
for path in sys.argv[2:]:
    try:
        symeq.load(path)
    except symeq.InputError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="The cap on memory is Linux's")
def test_files_that_would_swell_in_memory_are_refused(tmp_path):
    header = '{"format": "symeq", "fields": ['
    files = {
        "lists and objects": header + "[]," * 11_000_000 + "0]}",
        "memory": header + "0.5," * 10_000_000 + "0]}",
        "nested too deeply": header + "[" * 5_000_000,
        "Give a file that": "[" + "0.5," * 10_000_000 + "0]",
    }
    paths = [tmp_path / f"{at}.json" for at in range(len(files))]
    for path, text in zip(paths, files.values(), strict=True):
        path.write_text(text)
    errors = subprocess.check_output([sys.executable, "-c", CAPPED, STORED[0], *paths], text=True).splitlines()
    assert all(cause in error for cause, error in zip(files, errors, strict=True))
