import sys

from tests.support.manual import run_client_page


def test_the_python_in_the_manual_runs_and_makes_its_posts(deployment, tenant, tmp_path):
    run_client_page(sys.executable, deployment, tenant, tmp_path)
