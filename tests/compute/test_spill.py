import mmap

import numpy as np
import psutil

from ccsn_eos_kedro.compute.spill import spill_arrays


def is_mapped(array):
    while isinstance(array, np.ndarray):
        array = array.base
    return isinstance(getattr(array, "obj", None), mmap.mmap)


def test_arrays_are_mapped_with_equal_values_and_shared_objects_are_not_copied(tmp_path):
    shared = np.ones(3)
    value = {"mask": np.arange(7) > 2, "values": np.arange(12.0).reshape(3, 4), "shared": shared}
    spilled = spill_arrays(value, tmp_path / "new", [shared])
    np.testing.assert_equal(spilled, value)
    assert spilled["shared"] is shared
    assert [is_mapped(array) for array in spilled.values()] == [True, True, False]
    assert spilled["values"].flags.aligned
    assert spill_arrays("no arrays", tmp_path) == "no arrays"


def test_no_file_and_no_descriptor_remains(tmp_path):
    open_count = len(psutil.Process().open_files())
    arrays = [spill_arrays(np.full(5, index), tmp_path) for index in range(20)]
    assert [array[-1] for array in arrays] == list(range(20))
    if not psutil.WINDOWS:
        assert list(tmp_path.iterdir()) == []
        assert len(psutil.Process().open_files()) == open_count
