from wmenv.cases import Case
from wmenv.report.records import CaseInfo
from wmenv.suites.digests import compute_case_digests


def test_case_digest_and_key_ignore_the_wording_of_a_flaw():
    cases = [Case(id="a", scene="room:1", flaw=flaw) for flaw in ("not a rotation", "reworded", None)]
    for original, reworded, valid in (compute_case_digests(cases), [CaseInfo(case).key for case in cases]):
        assert original == reworded != valid
