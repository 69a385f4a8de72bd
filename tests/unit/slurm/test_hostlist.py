import pytest
from ansible_collections.gpuops.triage.plugins.plugin_utils.errors import InputError
from ansible_collections.gpuops.triage.plugins.plugin_utils.model import hostlist


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("b[10,08-09],r[1-2]n[3,1],a,b08", "b10 b08 b09 r1n3 r1n1 r2n3 r2n1 a"),
        ("g[01-100]", " ".join(f"g{number:02}" for number in range(1, 101))),
        ("g0[9-10]", "g09 g010"),
        ("g[1-2][0-1]-ib", "g10-ib g11-ib g20-ib g21-ib"),
    ],
    ids=lambda text: text[:20],
)
def test_slurms_notation(text, names):
    assert hostlist.expand(text) == names.split()


@pytest.mark.parametrize(
    ("text", "why"),
    [
        *((text, "not a number or a rising range") for text in ("g[]", "g[1,]", "g[a-b]", "g[2-1]", "g[١]")),
        ("g" + "[0,1,2,3,4,5,6,7,8,9]x" * 12, "more than 65536 hosts"),
        ("g[1-30000]," * 1000, "more than 65536 hosts"),
        ("g[1-60000]" + "x" * 100_000, "more than 255 characters"),
    ],
    ids=lambda text: text[:20],
)
def test_bad_and_huge_lists_are_refused(text, why):
    with pytest.raises(InputError, match=why):
        hostlist.expand(text)
