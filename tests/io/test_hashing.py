import hashlib
from unittest.mock import Mock

import numpy as np

from ccsn_eos_kedro.io.hashing import compute_digest, hash_rows, reuse_hashes


def test_array_is_read_once_within_a_block(monkeypatch):
    array, sha256 = np.random.default_rng(0).normal(size=(10, 50)), Mock(wraps=hashlib.sha256)
    selections = [np.arange(start, 10) for start in range(5)]
    expected = [(compute_digest(array), hash_rows(array, rows)) for rows in selections]
    monkeypatch.setattr(hashlib, "sha256", sha256)
    with reuse_hashes():
        assert [(compute_digest(array), hash_rows(array, rows)) for rows in selections] == expected
    hashed_bytes = [call.args[0] for call in sha256.call_args_list]
    assert hashed_bytes.count(array.tobytes()) == hashed_bytes.count(array[9].tobytes()) == 1


def test_temporary_arrays_that_reuse_an_id_have_different_hashes():
    with reuse_hashes():
        assert len({compute_digest(np.full(3, value)) for value in range(100)}) == 100


def test_row_hash_covers_dtype_and_shape():
    arrays = [np.zeros((2, 4)), np.zeros((2, 2, 2)), np.zeros((2, 4), dtype=np.int64)]
    assert len({hash_rows(array, np.arange(2)) for array in arrays}) == len(arrays)
