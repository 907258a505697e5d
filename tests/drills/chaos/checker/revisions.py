"""Works out from the acknowledged operations what each post has said, and what was approved."""

from typing import NamedTuple

from tests.drills.chaos.journal import name_of
from tests.drills.chaos.markers import caption_in


class Revision(NamedTuple):
    text: str
    # (media id, alt text)
    files: list
    has_posting_rights: bool
    # The post's, when this became its content.
    version: int
    # When it was first sent.
    written_at: float
    approved: bool = False

    @property
    def content(self):
        return self.text, self.files, self.has_posting_rights

    @property
    def media_ids(self):
        return {media_id for media_id, _ in self.files}

    @property
    def caption(self):
        return caption_in(self.text)

    def is_shown_by(self, arrival):
        alt_texts = [alt_text for _, alt_text in self.files]
        return arrival.caption == self.caption and arrival.alt_texts in (None, alt_texts)


def files_in(request):
    released_form = [request] if request.media_id else []
    return [(file.media_id, file.alt_text) for file in request.attachments or released_form]


def revisions_of(evidence, post_id):
    """The post's revisions, oldest first, and the edit that waits for a moderator, if any."""
    # Whether an edit waits depends on the media's state at that moment, which no client knows.
    held = {event.version for event in evidence.post_trails[post_id] if event.type == "EDIT_HELD"}
    revisions, pending = [], None
    for call in evidence.operations_on(post_id, "SubmitPost", "EditPost", "ModeratePost"):
        request = call.request
        version = getattr(request, "expected_version", 0) + 1
        if call.rpc != "ModeratePost":
            # The clients' edits give the whole content.
            content = request.text, files_in(request), request.has_posting_rights
            written = Revision(*content, version, call.sent_at)
            pending = written if version in held else None
            revisions += [] if pending else [written]
        elif name_of(request, "action") == "APPROVE":
            read = pending._replace(version=version) if pending else revisions.pop()
            revisions.append(read._replace(approved=True))
            pending = None
        elif name_of(request, "action") == "DECLINE_EDIT":
            pending = None
    return revisions, pending
