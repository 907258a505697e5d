"""An operator's RPCs on chat channels."""

from dataclasses import asdict, dataclass

from community_svc.domain.breakers import WHOLE_CHANNEL
from community_svc.domain.states import ChannelHealth
from community_svc.outbox.channel_control import ChannelControl, Status
from community_svc.settings import Settings
from shared.rpc.fields import Fields
from shared.rpc.guard import allow
from shared.rpc.identity import Caller, Role
from waybill.v1 import community_post_pb2 as pb

_MAX_ROOMS = 100


@dataclass(frozen=True)
class ChannelRpcs:
    settings: Settings
    control: ChannelControl

    @allow(Role.OPERATOR)
    def ListChannels(
        self, request: pb.ListChannelsRequest, caller: Caller
    ) -> pb.ListChannelsResponse:
        return pb.ListChannelsResponse(channels=map(_channel, self.control.statuses(caller)))

    @allow(Role.OPERATOR)
    def PauseChannel(
        self, request: pb.PauseChannelRequest, caller: Caller
    ) -> pb.PauseChannelResponse:
        with Fields(request, self.settings) as fields:
            operation_id, name = fields.operation_id(), fields.text("channel", required=True)
        status, replayed = self.control.pause(caller, operation_id, name)
        return pb.PauseChannelResponse(channel=_channel(status), replayed=replayed)

    @allow(Role.OPERATOR)
    def ResumeChannel(
        self, request: pb.ResumeChannelRequest, caller: Caller
    ) -> pb.ResumeChannelResponse:
        with Fields(request, self.settings) as fields:
            operation_id, name = fields.operation_id(), fields.text("channel", required=True)
        status, replayed = self.control.resume(caller, operation_id, name)
        return pb.ResumeChannelResponse(channel=_channel(status), replayed=replayed)

    @allow(Role.OPERATOR)
    def CheckChannel(
        self, request: pb.CheckChannelRequest, caller: Caller
    ) -> pb.CheckChannelResponse:
        with Fields(request, self.settings) as fields:
            name, destination = fields.text("channel", required=True), fields.text("destination")
        checks = self.control.check(caller, name, destination)
        return pb.CheckChannelResponse(
            ok=all(check.ok is not False for check in checks),
            checks=[pb.ChannelCheck(**asdict(check)) for check in checks],
        )


def _channel(status: Status) -> pb.Channel:
    rooms = dict(status.breakers)
    whole = rooms.pop(WHOLE_CHANNEL, None)
    down_rooms = [
        pb.DownRoom(
            community_id=room.community_id,
            destination=room.destination,
            last_fault=breaker.last_fault,
            next_probe_time=breaker.next_probe_time,
        )
        for room, breaker in sorted(rooms.items())
        if breaker.down
    ]
    return pb.Channel(
        channel=status.channel.name,
        kind=status.channel.kind,
        paused=status.paused,
        health=(ChannelHealth.DOWN if whole and whole.down else ChannelHealth.UP).wire,
        last_fault=whole.last_fault if whole else None,
        next_probe_time=whole.next_probe_time if whole else None,
        can_look_up=status.channel.adapter.can_look_up,
        can_update=status.channel.adapter.can_update,
        # It is part of every adapter's contract.
        can_retract=True,
        down_rooms=down_rooms[:_MAX_ROOMS],
    )
