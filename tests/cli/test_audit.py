import pytest

from wmenv.audit.perturbations import PERTURBATIONS


@pytest.mark.slow
def test_small_audit_passes_default_protocol_and_fails_iworld(cli):
    response = cli("audit", "--small", "--json")
    problems = {(finding["protocol"], finding["trial"]): finding["problems"] for finding in response.results}
    assert {perturbation: problems["wmenv", perturbation] for perturbation in PERTURBATIONS} == {
        perturbation: [] for perturbation in PERTURBATIONS
    }
    assert response.status == 0
    assert problems["iworld", "blur"]
