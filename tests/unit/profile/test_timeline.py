import contextlib
from unittest import mock

import numpy as np
from ansible_collections.gpuops.triage.plugins.plugin_utils.analysis.profile import timeline
from ansible_collections.gpuops.triage.plugins.plugin_utils.analysis.profile.timeline import Lane, Timeline, Usage
from hypothesis import given
from hypothesis import strategies as st

intervals = st.tuples(st.sampled_from(Lane), st.integers(0, 300), st.integers(0, 25))


@given(st.lists(intervals, min_size=1, max_size=60), st.sampled_from([2, 5, 1000]))
def test_totals_match_counting_each_microsecond_however_much_is_spilled(added, held):
    ticks = {lane: set() for lane in Lane}
    marks = np.array([-np.inf, 50, 151, np.inf])
    small = mock.patch.multiple(timeline, HELD_INTERVALS=held, BLOCK_INTERVALS=2)
    with small, contextlib.closing(Timeline()) as line:
        for lane, start, length in added:
            ticks[lane].update(range(start, start + length))
            line.add(lane, np.array([[start], [start + length]], float))
        usage, time_before = line.measure(marks)
    compute, communication, memory = ticks.values()
    assert usage == Usage(
        span=max(start + length for _, start, length in added) - min(start for _, start, _ in added),
        busy=len(compute | communication | memory),
        compute=len(compute),
        communication=len(communication),
        exposed=len(communication - compute),
        memory=len(memory),
    )
    assert time_before.tolist() == [sum(tick < mark for tick in communication) for mark in marks]
