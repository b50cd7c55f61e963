import pickle
from fractions import Fraction

import pytest

from wmenv.evaluators.neural.weights import read_tensors


@pytest.mark.parametrize("zipped", [True, False])
def test_read_tensors_loads_both_formats_and_rejects_other_objects(torch, tmp_path, zipped):
    path, tensors = tmp_path / "weights.pt", (torch.arange(3.0), torch.eye(2, dtype=torch.float64))
    torch.save(tensors, path, _use_new_zipfile_serialization=zipped)
    assert all(torch.equal(*pair) for pair in zip(read_tensors(path, "cpu"), tensors, strict=True))
    torch.save(Fraction(1, 3), path, _use_new_zipfile_serialization=zipped)
    with pytest.raises(pickle.UnpicklingError, match="Fraction"):
        read_tensors(path, "cpu")
