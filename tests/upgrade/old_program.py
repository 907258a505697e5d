"""A backend written against the release, and run with the release's client.

Usage: old_program.py drafts|journey COMMUNITY_ADDRESS APPROVAL_ADDRESS JWT_SECRET CHANNEL FILE
"""

import sys
from contextlib import suppress
from pathlib import Path

import urllib3

import waybill
from waybill.client import Client, Draft, VersionConflictError, mint_token
from waybill.v1 import community_post_pb2 as posts
from waybill.v1 import media_approval_pb2 as approval

assert Path(waybill.__file__).is_relative_to(sys.prefix), "this is not the release's client"
task, community_address, approval_address, secret, channel, file = sys.argv[1:]
roles = ["member", "reviewer", "librarian", "operator"]
token = mint_token(secret, actor="member", tenant="acme", roles=roles)
client = Client(community=community_address, approval=approval_address, token=token)
CONTENT = {"text": "From the old program", "alt_text": "A rose", "has_posting_rights": True}


def drafts():
    """Leaves three unfinished drafts in the working directory."""
    blocked = Draft("old", **CONTENT | {"alt_text": ""}, save="blocked.json")
    blocked.upload(client, file)
    blocked.submit(client)

    copies = []
    unanswered = Draft("old", **CONTENT, save=copies.append)
    unanswered.upload(client, file)
    unanswered.submit(client, wait=30)
    # What a crash between the call and its reply leaves.
    submitting = next(copy for copy in copies if Draft.from_json(copy).state == "submitting")
    Path("unanswered.json").write_text(submitting)

    def interrupt(sent, total):
        raise InterruptedError

    with suppress(InterruptedError):
        Draft("old", **CONTENT, save="interrupted.json").upload(client, file, progress=interrupt)


def journey():
    """Prints the id of its post."""
    draft = Draft("old", **CONTENT)
    media = draft.upload(client, file, title="Heirloom tomato")
    named = {"media_id": media.media_id}
    claim = approval.StartReviewRequest(**named, expected_version=media.version)
    version = client.approval.StartReview(claim).media.version
    verdict = approval.ReviewMediaRequest(
        **named, expected_version=version + 1, decision=approval.REVIEW_DECISION_APPROVE
    )
    try:
        client.approval.ReviewMedia(verdict)
        raise AssertionError("a wrong version was accepted")
    except VersionConflictError as error:
        verdict.expected_version = int(error.metadata["current_version"])
    client.approval.ReviewMedia(verdict)

    found = client.approval.SearchMedia(approval.SearchMediaRequest(query="heirloom")).media
    assert media.media_id in [each.media_id for each in found]
    download = approval.DownloadMediaRequest(**named, rendition=approval.RENDITION_ORIGINAL)
    link = client.approval.DownloadMedia(download).link
    assert urllib3.request("GET", link.url).data == Path(file).read_bytes()

    post = draft.submit(client, wait=30)
    assert post.announcement.state == posts.DELIVERY_STATE_SENT, post
    draft.edit(text="Edited")
    edited = draft.submit(client)
    assert (edited.post_id, edited.text, edited.media_id) == (
        post.post_id,
        "Edited",
        media.media_id,
    )
    print(post.post_id)


with client:
    old = posts.Community(community_id="old", channel=channel, destination="old")
    client.community.PutCommunity(posts.PutCommunityRequest(community=old, operation_id="old"))
    {"drafts": drafts, "journey": journey}[task]()
