"""The webhook receiver of every contender, as a process: `receiver PORT`.

It verifies each signature, answers after `?seconds=`, and keeps a tally for each community.
"""

import asyncio
import sys
import time
from collections import defaultdict

import uvloop
from aiohttp import web
from standardwebhooks import Webhook

SECRET = "whsec_" + "b" * 32


def application():
    webhook = Webhook(SECRET)
    arrivals = defaultdict(list)

    async def receive(request):
        post = webhook.verify(await request.read(), request.headers)["data"]
        arrivals[post["community_id"]].append((time.monotonic(), post["post_id"]))
        if seconds := float(request.query.get("seconds", 0)):
            await asyncio.sleep(seconds)
        return web.json_response({"message_id": f"message-{post['post_id']}"})

    async def count(request):
        return web.json_response(len(arrivals[request.match_info["community"]]))

    async def listing(request):
        return web.json_response(arrivals[request.match_info["community"]])

    app = web.Application()
    app.router.add_post("/", receive)
    app.router.add_get("/count/{community}", count)
    app.router.add_get("/arrivals/{community}", listing)
    return app


if __name__ == "__main__":
    port, loop = int(sys.argv[1]), uvloop.new_event_loop()
    web.run_app(application(), host="127.0.0.1", port=port, access_log=None, loop=loop)
