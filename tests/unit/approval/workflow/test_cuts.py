import pytest

from approval_svc.workflow import cuts
from tests.support.approval import at_version, delete, ids, together
from tests.support.calls import new_id, refused
from tests.support.deployment import review


def new_cut(member, media, **fields):
    return member.CreateUpload(
        operation_id=new_id(), replaces_media_id=media.media_id, **fields
    ).media


def served(desk, first):
    """The cut that a viewer gets by the series' id, which search must agree with."""
    current = desk.viewer.GetSeries(series_id=first.series_id).current
    assert ids(desk.viewer.SearchMedia(query="router").media) == [current.media_id]
    return current.cut


def test_a_series_serves_its_approved_cut_until_the_next_is_approved(desk):
    first = desk.approved(title="Reset the router", tags=["wifi"], collection="support")
    assert (first.series_id, first.cut) == (first.media_id, 1)
    second = desk.inspected(replaces_media_id=first.media_id)
    assert (second.series_id, second.cut) == (first.series_id, 2)
    assert (second.title, second.tags, second.collection) == (first.title, ["wifi"], "support")

    second = desk.reviewer.StartReview(**at_version(second)).media
    assert served(desk, first) == 1
    assert ids(desk.viewer.GetSeries(series_id=first.series_id).cuts) == [first.media_id]
    second = review(desk.reviewer, second)
    assert served(desk, first) == 2
    third = desk.approved(replaces_media_id=first.media_id, title="The router, again")
    assert served(desk, first) == 3

    delete(desk.librarian, third)
    assert served(desk, first) == 2
    second = desk.librarian.ReopenReview(**at_version(second)).media
    assert served(desk, first) == 1
    review(desk.reviewer, second)
    delete(desk.librarian, first)
    assert served(desk, first) == 2
    assert new_cut(desk.member, second).cut == 4


def test_words_of_a_replaced_cut_find_nothing(desk):
    first = desk.approved(title="Old name")
    desk.approved(replaces_media_id=first.media_id, title="New name")
    assert not desk.viewer.SearchMedia(query="old").media


def test_only_the_uploader_or_a_librarian_makes_a_cut(desk):
    media = desk.approved(collection="legal")
    with refused("MEDIA_NOT_FOUND"):
        new_cut(desk.tenant.actor("member"), media)
    with refused("PERMISSION_DENIED"):
        new_cut(desk.tenant.actor("member", "viewer"), media)
    with refused("INVALID_ARGUMENT") as error:
        new_cut(desk.member, media, collection="lax")
    assert list(error.value.violations) == ["collection"]

    theirs = desk.approved(
        replaces_media_id=media.media_id, by=desk.tenant.actor("member", "librarian")
    )
    own_view = desk.member.GetSeries(series_id=media.series_id)
    assert (ids(own_view.cuts), own_view.HasField("current")) == ([media.media_id], False)
    with refused("MEDIA_NOT_FOUND"):
        desk.librarian.GetSeries(series_id=theirs.media_id)


def test_cuts_made_at_once_get_a_number_each_up_to_the_limit(desk, monkeypatch):
    monkeypatch.setattr(cuts, "MAX_CUTS", 6)
    media = desk.inspected()
    made = together(8, lambda: new_cut(desk.member, media).cut)
    assert sorted(map(str, made)) == [*"23456", *["INVALID_ARGUMENT"] * 3]


@pytest.mark.parametrize("who", ["viewer", "member"])
def test_a_series_with_nothing_to_show_is_not_found(desk, who):
    media = desk.inspected()
    with refused("MEDIA_NOT_FOUND"):
        desk.tenant.actor(who).GetSeries(series_id=media.series_id)
