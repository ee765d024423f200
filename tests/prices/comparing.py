from pandas.testing import assert_frame_equal


def assert_same_bars(bars, expected, rtol=0):
    """The same dates, in whichever unit pandas keeps them, and the same values."""
    bars, expected = (frame.set_axis(frame.index.as_unit("ns")) for frame in (bars, expected))
    assert_frame_equal(bars, expected, check_freq=False, rtol=rtol, atol=0)
