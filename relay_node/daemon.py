"""Builds a node's parts and wires them together. Only those that are loaded on first use are built elsewhere."""

import os
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

import anyio
import structlog

from relay_node import __version__
from relay_node.access.audit import Audit
from relay_node.access.devices import Devices
from relay_node.access.membership import Membership
from relay_node.agents.agent import Agent, Peers
from relay_node.agents.approvals import Approvals
from relay_node.agents.controls import Controls
from relay_node.agents.delivery import Delivery
from relay_node.agents.equipment import Equipment
from relay_node.agents.life import Life
from relay_node.agents.notes import LeftSession
from relay_node.agents.records import AgentRecord, AgentRecords
from relay_node.agents.returning import take_over
from relay_node.agents.roster import Roster
from relay_node.agents.running import Starter
from relay_node.agents.sleeping import Sleep
from relay_node.api import handlers
from relay_node.api.addressing import Addressing
from relay_node.api.connection import Api, Table
from relay_node.api.doctor import Doctor
from relay_node.api.restarting import Restarter
from relay_node.api.viewers import Viewers
from relay_node.api.workspace_callers import WorkspaceCallers
from relay_node.changes.comparing import Comparer
from relay_node.changes.locating import Locator
from relay_node.changes.merging import Merger
from relay_node.changes.recovering import Recoverer
from relay_node.changes.removing import Remover
from relay_node.changes.tidying import Tidier
from relay_node.changes.waiting import WaitingMerges
from relay_node.conversations.catalog import Catalog
from relay_node.conversations.claims import Claims
from relay_node.conversations.index import Index
from relay_node.conversations.paging import Pager
from relay_node.fleet.addresses import Addresses
from relay_node.fleet.feed import Feed
from relay_node.fleet.lint import Linter
from relay_node.fleet.mail import PostOffice
from relay_node.fleet.rounds import Rounds
from relay_node.fleet.sessions import Sessions
from relay_node.fleet.specialists import Specialists
from relay_node.fork_requests.requests import ForkRequests
from relay_node.fork_requests.skill import install_skill
from relay_node.harnesses import Harnesses
from relay_node.harnesses.interface import Harness
from relay_node.net.dialing import RelayStatus, reach_of
from relay_node.net.events import Events
from relay_node.notifications.notifier import Notifier
from relay_node.notifications.push import Push
from relay_node.process.keepers import Keepers
from relay_node.profiles.classes import Classes
from relay_node.profiles.identities import Identities
from relay_node.relay.server import serve_relay
from relay_node.spawn.fanout_points import FanoutPoints
from relay_node.spawn.planning import Planner
from relay_node.spawn.prepared import PreparedForks
from relay_node.spawn.sources import Sources
from relay_node.spawn.spawning import Spawner
from relay_node.storage.backups import back_up_before_migration
from relay_node.storage.database import open_database, storage_explained
from relay_node.storage.home import SERVICE_VARIABLE, Home, RunningNode
from relay_node.storage.outcomes import Outcomes
from relay_node.storage.settings import Settings
from relay_node.storage.uploads import Uploads
from relay_node.system import allocator, machine
from relay_node.system.launch import Launch
from relay_node.system.staying_awake import StayAwake
from relay_node.system.tmux import Tmux
from relay_node.terminals.attaching import Attacher
from relay_node.terminals.setup import Setup
from relay_node.terminals.sharing import Terminals
from relay_node.terminals.surveying import Survey
from relay_node.transports.agent_relay import LocalNode, keep_in_workspace
from relay_node.transports.built_in import OwnUplink
from relay_node.transports.local import serve_locally
from relay_node.transports.terminals import serve_terminals
from relay_node.transports.uplink import keep_uplink
from relay_node.travel.parts import Parts
from relay_node.travel.tidying import keep_sweeping_parcels
from relay_node.turns.recording import Turns
from relay_node.turns.records import TurnRecords
from relay_node.usage.going_on import GoingOn
from relay_node.worktrees.checkpoints import Checkpoints
from relay_node.worktrees.commands import KeptCommand
from relay_node.worktrees.register import Worktrees
from relay_protocol.keys import key_to_text

log = structlog.get_logger()


@dataclass(frozen=True)
class Node:
    """A running node, as the command that runs it sees it."""

    home: Home
    settings: Settings
    node_key: bytes
    relay: RelayStatus
    harnesses: Mapping[str, Harness]
    events: Events
    devices: Devices
    membership: Membership
    roster: Roster
    approvals: Approvals
    terminals: Terminals
    prepared: PreparedForks
    worktrees: Worktrees
    tidier: Tidier
    keepers: Keepers
    notifier: Notifier
    api: Api
    restart_wanted: anyio.Event
    restarter: Restarter


@asynccontextmanager
async def running_node(
    environ: Mapping[str, str],
    settings: Settings,
    more_harnesses: Mapping[str, Harness] | None = None,
    launch: Launch | None = None,
) -> AsyncIterator[Node]:
    """Run a node for the length of the block.

    Leaving it ends every agent's process, unless `keepers.let_go()` came first. A node that fails leaves them running.
    """
    home, events, restart_wanted = Home.of(environ), Events(), anyio.Event()
    async with AsyncExitStack() as stack:
        # What it keeps, and what it runs.
        stack.enter_context(storage_explained())
        home_lock = stack.enter_context(home.held())
        back_up_before_migration(home)
        database = stack.enter_context(open_database(home.database_file))
        keys, has_stopped = home.key_pair("node"), False
        relay = await _relay_for(settings, keys.public, own_uplink := OwnUplink(), stack)
        claims, shared = Claims(home.claims_folder), Claims(home.terminal_claims_folder)
        for held in (claims, shared):
            held.sweep()
            stack.callback(held.release_all)
        tasks = await stack.enter_async_context(anyio.create_task_group())
        stack.callback(tasks.cancel_scope.cancel)
        patience = settings.unattended_minutes * 60
        keepers = Keepers(home.processes_folder, patience, lambda: tasks.cancel_scope.cancel_called and not has_stopped)
        restarter = Restarter(launch, settings, keepers)
        audit, outcomes, records = Audit(home.audit_file), Outcomes(database), AgentRecords(database)
        uploads = Uploads(home.uploads_folder)
        devices, membership = Devices(database, events), Membership(home, settings, database, events)
        harnesses = Harnesses(environ, settings, keepers.start, more_harnesses)
        catalog = Catalog(harnesses, Index(home.index_file), claims, settings.name)
        classes, identities = Classes(database), Identities(database, home, settings.name)
        worktrees = Worktrees(database, home, environ, keepers.start)
        checkpoints = Checkpoints(worktrees, settings.checkpoints, tasks)
        turns = Turns(TurnRecords(database), checkpoints, worktrees, catalog, tasks)

        # Agents.
        ceiling, skills = settings.permission_ceiling, install_skill(home) if settings.fork_requests else []
        equipment = Equipment(home, settings, worktrees, environ, skills)
        approvals, starter = Approvals(events, tasks, ceiling, worktrees), Starter(harnesses, equipment, tasks)
        delivery = Delivery(database, equipment, checkpoints, turns, events, tasks)

        def new_agent(record: AgentRecord, peers: Peers) -> Agent:
            life = Life(record, ceiling, records, approvals, claims, events)
            agent = Agent(life, peers, harnesses.of_agent(record.cli), starter, equipment, delivery.retry, tasks)
            agent.activity.on_turn = lambda working: turns.hear(agent.as_worker(), working=working)
            return agent

        roster = Roster(new_agent, settings, records, starter, worktrees, identities, events)
        controls = Controls(roster, delivery, equipment, classes, database)
        sleep = Sleep(roster, delivery, events, settings.sleep_minutes * 60)

        # The person's own terminals.
        setup = Setup(home, harnesses)
        terminals = Terminals(
            home, settings, harnesses, setup, roster, catalog, approvals, shared, turns, events, tasks
        )
        attacher = Attacher(roster, terminals, equipment, Tmux(environ), home.terminals_folder, tasks)
        survey = Survey(harnesses, setup, terminals, catalog, shared)

        # Making agents, and what they do to files.
        sources = Sources(roster, catalog, terminals, home)
        planner = Planner(settings, harnesses, sources, classes, equipment, worktrees)
        prepared = PreparedForks(
            settings.prepare_forks, harnesses, roster, records, equipment, starter, claims, worktrees, tasks
        )
        spawner = Spawner(
            planner,
            FanoutPoints(tasks),
            prepared,
            roster,
            delivery,
            equipment,
            identities,
            worktrees,
            checkpoints,
            outcomes,
            database,
            audit,
            uploads,
        )
        locator = Locator(roster, worktrees, settings.checkpoints)
        comparer = Comparer(roster, sources, worktrees, locator)
        merger = Merger(roster, delivery, catalog, worktrees, locator, database)
        waiting = WaitingMerges(roster, worktrees, merger, devices, audit, tasks)
        remover = Remover(roster, worktrees, checkpoints, turns, locator, comparer, database, settings.recover_days)
        recoverer = Recoverer(roster, worktrees, locator, database, settings.recover_days)
        tidier = Tidier(settings, roster, worktrees, checkpoints, turns.records, locator, remover)

        # The fleet, and what devices are told.
        sessions, feed = Sessions(roster, catalog, claims, identities, home), Feed(database, events)
        specialists = Specialists(roster, delivery, feed, equipment, database)
        addresses, mail_limit = Addresses(roster, identities), settings.mail_limit
        post = PostOffice(
            roster, addresses, delivery, approvals, feed, membership, database, mail_limit, specialists.notice_claim
        )
        rounds = Rounds(roster, post, specialists, sessions)
        linter = Linter(harnesses, roster, sessions, feed, identities, equipment, worktrees)
        push, address = Push(database, devices, settings.push), key_to_text(keys.public)
        notifier = Notifier(
            push, roster, terminals, approvals, catalog, address, settings.terminals.notify_seconds, tasks
        )
        fork_requests = ForkRequests(
            settings.fork_requests,
            harnesses,
            roster,
            spawner,
            delivery,
            post,
            database,
            events,
            notifier.tell_of_fork_request,
            tasks,
        )
        stay_awake = StayAwake(
            environ, lambda: terminals.any_works() or any(agent.state == "working" for agent in roster.all()), events
        )

        # The methods.
        table, viewers = Table(), Viewers(roster, approvals, delivery, sources, events)
        callers = WorkspaceCallers(membership, roster, spawner, equipment)
        addressing = Addressing(harnesses, roster, terminals, sources, spawner)
        doctor = Doctor(
            settings, home, harnesses, relay, membership, devices, push, stay_awake, survey, SERVICE_VARIABLE in environ
        )
        handlers.making.add_handlers(table, audit, roster, sources, spawner, callers, worktrees)
        handlers.agents.add_handlers(
            table,
            addressing,
            approvals,
            attacher,
            audit,
            controls,
            delivery,
            home,
            roster,
            settings,
            sleep,
            turns,
            uploads,
            viewers,
            callers,
        )
        handlers.conversations.add_handlers(
            table,
            audit,
            catalog,
            events,
            harnesses,
            home,
            Pager(),
            roster,
            settings,
            sources,
            terminals,
            viewers,
            worktrees,
        )
        handlers.devices.add_handlers(
            table, audit, devices, home, keys.public, push, relay, settings, terminals, uploads
        )
        handlers.finishing.add_handlers(table, audit, catalog, locator, roster, sources, turns, worktrees)
        handlers.commands.add_handlers(table, addressing, audit, roster, terminals)
        handlers.files.add_handlers(table, home, sources)
        handlers.fork_requests.add_handlers(table, audit, fork_requests)
        handlers.identities.add_handlers(table, audit, feed, linter, sessions)
        handlers.ignored.add_handlers(table, audit, sources, worktrees)
        handlers.merging.add_handlers(table, audit, comparer, merger, recoverer, roster, waiting, worktrees)
        handlers.models.add_handlers(table, harnesses)
        handlers.node.add_handlers(
            table,
            audit,
            doctor,
            events,
            harnesses,
            home,
            machine.machine_id(),
            restart_wanted,
            restarter,
            settings,
            tasks,
            terminals,
        )
        handlers.profiles.add_handlers(table, audit, classes, equipment, harnesses, home, roster, settings)
        handlers.removing.add_handlers(table, audit, equipment, locator, recoverer, remover, callers)
        handlers.searching.add_handlers(table, catalog, home, roster, sessions, settings, tasks, terminals)
        handlers.reviewing.add_handlers(table, checkpoints, locator, sources, turns, worktrees)
        handlers.terminals.add_handlers(table, audit, setup, survey, terminals)
        travel = Parts(
            home, settings, harnesses, catalog, roster, equipment, sources, spawner, worktrees, locator, merger, uploads
        )
        handlers.travel.add_handlers(table, audit, travel)
        handlers.uploads.add_handlers(table, uploads)
        going_on = GoingOn(database, delivery, devices, events, roster, tasks)
        handlers.usage.add_handlers(table, catalog, going_on, harnesses, home, roster, tasks)
        handlers.workspace.add_handlers(table, audit, membership, roster, settings)
        api = Api(table, devices, viewers, events, audit, home, outcomes, tasks)

        # Go on with what the last node left, put right what it cut short, and set it all going.
        tasks.start_soon(records.keep_up)
        if survivors := await keepers.find(home_lock):
            log.warning("node.survivors_ended", count=survivors)
        commands, found = keepers.claim(KeptCommand.under), keepers.claim(LeftSession.under)
        await keepers.end_unclaimed()
        tasks.start_soon(rounds.follow, events)
        await tasks.start(notifier.follow_agents, events)
        await take_over(found, roster, delivery, events, tasks)
        await roster.recover(equipment.delete_home)
        tasks.start_soon(turns.go_on, lambda id: agent.as_worker() if (agent := roster.named(id)) else None)
        await tidier.tidy_up(still_in_use={each.command.worktree for each in commands})
        for each in commands:
            tasks.start_soon(comparer.go_on_with if each.command.tree else tidier.undo_after, each)
        waiting.go_on()
        going_on.recover()
        fork_requests.start()
        attacher.follow_all()
        for job in (tidier.keep_sweeping, notifier.follow_terminals, rounds.keep_going, sleep.keep_putting_to_sleep):
            tasks.start_soon(job)
        tasks.start_soon(terminals.keep_sharing)
        tasks.start_soon(uploads.keep_sweeping)
        tasks.start_soon(keep_sweeping_parcels, worktrees)
        tasks.start_soon(allocator.keep_trimmed)
        if settings.keep_awake:
            tasks.start_soon(stay_awake.run)
        await stack.enter_async_context(serve_locally(api, roster, survey, home))
        await stack.enter_async_context(serve_terminals(terminals, harnesses))
        if settings.relay:
            await tasks.start(keep_uplink, api, keys, relay, settings.relay_token)
        else:
            await tasks.start(own_uplink.serve, api, keys, relay)
        if settings.tailscale:
            from relay_node.system.tailnet import Tailnet

            relay.tunnel = tailnet = Tailnet(environ, home, settings.tailscale_port, relay)
            tasks.start_soon(tailnet.keep_serving)
        tasks.start_soon(keep_in_workspace, LocalNode(api, membership, roster, delivery, settings.max_agents))
        announcement = RunningNode(str(home.path), settings.name, address, os.getpid(), time.time())
        stack.enter_context(home.announced(announcement, lambda: restarter.has_successor))
        keepers.attend()
        log.info("node.started", version=__version__, agents=len(roster.all()))
        parts = (harnesses, events, devices, membership, roster, approvals, terminals, prepared, worktrees, tidier)
        yield Node(home, settings, keys.public, relay, *parts, keepers, notifier, api, restart_wanted, restarter)
        has_stopped = True


async def _relay_for(settings: Settings, node_key: bytes, own_uplink: OwnUplink, stack: AsyncExitStack) -> RelayStatus:
    if settings.relay:
        return RelayStatus(settings.relay, settings.relay, reach_of(settings.relay))
    host = machine.lan_address() if settings.lan else "127.0.0.1"
    relay = serve_relay("0.0.0.0" if settings.lan else host, settings.port, node_key, own_uplink)
    port = await stack.enter_async_context(relay)
    url = settings.public_url or f"http://{host}:{port}"
    return RelayStatus(url, f"http://127.0.0.1:{port}", reach_of(url))
