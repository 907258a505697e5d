import re
from pathlib import Path

import pytest
from google.rpc.code_pb2 import Code

from shared.errors import ApiError, ErrorReason

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_every_link_within_the_repository_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^):#]*)#?([^):]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_leads_to_every_page():
    readme = PAGES[0].read_text("utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


def test_the_manual_gives_every_error_with_its_code():
    rows = (ROOT / "docs/api.md").read_text("utf-8").splitlines()
    for reason in ErrorReason:
        code = Code.Name(ApiError(reason, "").to_status().code)
        assert any(f"`{reason}`" in row and f"| {code} |" in row for row in rows), reason
