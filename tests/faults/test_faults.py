import pytest

from tests.faults.audit import violations
from tests.faults.campaign import campaign


@pytest.mark.stack
@pytest.mark.timeout(900)
def test_no_run_is_lost_or_doubled_whatever_fails(tmp_path, cluster, s3):
    with campaign(tmp_path, cluster, s3, seed=1, runs=16) as played:
        played.play()
        assert list(violations(played)) == []
