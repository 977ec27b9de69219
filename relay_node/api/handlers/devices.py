"""Pairing, devices and their notifications."""

from relay_node.access.audit import Audit
from relay_node.access.devices import Devices
from relay_node.api.connection import Call, Table
from relay_node.net.dialing import RelayStatus
from relay_node.notifications.push import Push
from relay_node.notifications.trials import Trials
from relay_node.storage import backups
from relay_node.storage.home import Home
from relay_node.storage.settings import Settings
from relay_node.storage.uploads import Uploads
from relay_node.terminals.sharing import Terminals
from relay_protocol import ErrorCode, RelayError, methods
from relay_protocol import messages as m
from relay_protocol.keys import key_to_text
from relay_protocol.links import PairingLink


def add_handlers(
    table: Table,
    audit: Audit,
    devices: Devices,
    home: Home,
    node_key: bytes,
    push: Push,
    relay: RelayStatus,
    settings: Settings,
    terminals: Terminals,
    uploads: Uploads,
) -> None:
    trials = Trials(push, devices, key_to_text(node_key), settings.name)

    @table.handles(methods.DEVICE_INVITE)
    async def invite(call: Call, params: m.InviteParams) -> m.Invitation:
        trouble = await relay.tunnel_trouble()
        token, expires_at = devices.invite(params.role, settings.pairing_minutes * 60, call.caller.id)
        audit.record("invited", call.caller, role=params.role)
        link = PairingLink(relay.url, node_key, token).format()
        return m.Invitation(link, params.role, expires_at, relay.reach, trouble)

    @table.handles(methods.DEVICE_PAIR)
    async def pair(call: Call, params: m.PairParams) -> m.Device:
        if call.connection.peer.key is None:
            raise RelayError(ErrorCode.PAIRING_FAILED, "Pairing needs a key. Use `relay-node connect LINK`.")
        device = devices.pair(call.connection.peer.key, params.token, params.name, keep_owner=params.keep_owner)
        audit.record("paired", call.connection.peer.identify())
        return device

    @table.handles(methods.DEVICE_LIST)
    async def list_devices(call: Call, params: m.NoParams) -> list[m.Device]:
        return devices.all()

    @table.handles(methods.DEVICE_RENAME)
    async def rename(call: Call, params: m.RenameDeviceParams) -> m.Device:
        device = devices.rename(params.device, params.name)
        audit.record("device_renamed", call.caller, device=device.id, name=device.name)
        return device

    @table.handles(methods.DEVICE_REVOKE)
    async def revoke(call: Call, params: m.DeviceParams) -> m.Device:
        device = devices.revoke(params.device, call.connection.hang_up_on)
        backups.note_revoked(home, device.id)
        audit.record("revoked", call.caller, device=device.id)
        await uploads.discard_all_of(device.id)
        return device

    @table.handles(methods.PUSH_SUBSCRIBE)
    async def subscribe_to_push(call: Call, params: m.PushSubscribeParams) -> m.PushStatus:
        push.subscribe(call.caller.id, params)
        return status_for(call)

    @table.handles(methods.PUSH_UNSUBSCRIBE)
    async def unsubscribe_from_push(call: Call, params: m.NoParams) -> m.PushStatus:
        push.unsubscribe(call.caller.id)
        return status_for(call)

    @table.handles(methods.PUSH_MUTE)
    async def mute(call: Call, params: m.PushMuteParams) -> m.PushStatus:
        push.mute(call.caller.id, params)
        if not params.muted and (conversation := terminals.conversation_of(params.id)):
            push.mute(call.caller.id, m.PushMuteParams(conversation, False))
        return status_for(call)

    @table.handles(methods.PUSH_STATUS)
    async def push_status(call: Call, params: m.NoParams) -> m.PushStatus:
        return status_for(call)

    @table.handles(methods.PUSH_TEST)
    async def send_test(call: Call, params: m.PushTestParams) -> list[m.PushTest]:
        return await trials.send(params.device, call.caller.id)

    @table.handles(methods.PUSH_WAIT)
    async def await_arrival(call: Call, params: m.PushWaitParams) -> m.Check:
        return await trials.arrival(params.test, params.seconds)

    @table.handles(methods.PUSH_CONFIRM)
    async def confirm_test(call: Call, params: m.PushConfirmParams) -> m.Check:
        return trials.confirm(params.test, call.caller.id, params.problem)

    def status_for(call: Call) -> m.PushStatus:
        """A terminal is muted along with its conversation."""
        status = push.status(call.caller.id)
        also = [each.id for each in terminals.all() if terminals.conversation_of(each.id) in status.muted]
        return m.PushStatus(status.subscribed, list(dict.fromkeys([*status.muted, *also])), status.failure)
