"""The libvips baseline, run by the Python that has pyvips.

For each link on standard input it prints the photo's size and its poster as one line of JSON.
"""

import json
import sys
import urllib.request

import pyvips

pyvips.cache_set_max(0)
http = urllib.request.build_opener(urllib.request.ProxyHandler({}))
for link in sys.stdin:
    with http.open(link.strip()) as reply:
        content = reply.read()
    header = pyvips.Image.new_from_buffer(content, "")
    poster = pyvips.Image.thumbnail_buffer(content, 640).jpegsave_buffer(Q=82, keep="none")
    print(json.dumps([header.width, header.height, poster.hex()]), flush=True)
