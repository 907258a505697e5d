"""A page of 20 posts, or of 20 media, with their links, beside release 0.1.

Each post has a photo of its own, which has been copied, and another member reads them. The release
signs a poster and a playback for each post, and a poster for each media; this tree signs a
thumbnail too, and has them from an earlier call, as for a feed that is refreshed. Calls are made
one at a time, timed at the caller, and the two sides take turns call by call. A round's figure is
the median of 100.
"""

import statistics
from functools import partial

from tests.benchmarks import load
from tests.benchmarks.measure import RELEASE, Comparison, in_turns
from tests.benchmarks.rig import UNSERVED, beside_release
from tests.benchmarks.studio import download, timed

PAGE = 20


def run(options):
    calls = 10 if options.smoke else 100
    with beside_release([]) as rigs:
        readers = {side: _readers(rig) for side, rig in rigs.items()}
        for what in ("posts", "media"):
            sides = {side: reader[what] for side, reader in readers.items()}
            rounds = [in_turns(calls, sides, _milliseconds) for _ in range(options.rounds)]
            medians = {side: [statistics.median(each[side]) for each in rounds] for side in sides}
            work = f"A page of {PAGE} {what} with links"
            yield Comparison(work, RELEASE, "ms", **medians, at_most=0.4)


def _readers(rig):
    community_id = rig.community(UNSERVED)
    load.submit(rig.address("community_api"), rig.members(PAGE), community_id, PAGE)
    reader = rig.tenant.actor("member", "librarian")
    posts = partial(reader.ListPosts, community_id=community_id, page_size=PAGE)
    media = partial(reader.ListMedia, page_size=PAGE)
    files = [post.attachment for post in posts().posts]
    links = [each.poster for each in (*files, *media().media)] + [each.playback for each in files]
    assert sum(bool(download(link.url)) for link in links) == 3 * PAGE
    return {"posts": posts, "media": media}


def _milliseconds(read):
    return 1000 * timed(read)[0]
