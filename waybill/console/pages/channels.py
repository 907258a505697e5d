"""Chat channels: their health and backlog, pausing, and checking."""

from flask import Blueprint, render_template
from flask.typing import ResponseReturnValue

from waybill.console import forms
from waybill.console.access import client, needs
from waybill.v1 import community_post_pb2 as pb

routes = Blueprint("channels", __name__)


@routes.get("/channels")
@needs("operator")
def overview() -> ResponseReturnValue:
    channels = client.community.ListChannels(pb.ListChannelsRequest()).channels
    stats = client.community.GetQueueStats(pb.CommunityPostServiceGetQueueStatsRequest())
    check = None
    if channel := forms.text("check"):
        request = pb.CheckChannelRequest(channel=channel, destination=forms.text("room"))
        check = client.community.CheckChannel(request)
    return render_template("channels.html", channels=channels, stats=stats, check=check)


@routes.post("/channels/pause")
@needs("operator")
def pause() -> ResponseReturnValue:
    client.community.PauseChannel(
        pb.PauseChannelRequest(channel=forms.text("channel"), operation_id=forms.operation_id())
    )
    return forms.done("Paused. Posts are still saved, and wait to be announced.")


@routes.post("/channels/resume")
@needs("operator")
def resume() -> ResponseReturnValue:
    client.community.ResumeChannel(
        pb.ResumeChannelRequest(channel=forms.text("channel"), operation_id=forms.operation_id())
    )
    return forms.done("Resumed.")
