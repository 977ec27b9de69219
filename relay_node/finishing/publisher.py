"""Pushing an agent's branch, and opening its pull request, once the owner has seen where it goes."""

from dataclasses import dataclass

import anyio
from msgspec.structs import replace

from relay_node.errors import unavailable
from relay_node.finishing import pull_requests, pushing
from relay_node.finishing.programs import hooks_among
from relay_node.finishing.workplace import Workplace, Workplaces
from relay_node.git.repository import shown
from relay_node.git.secrets import without_secrets
from relay_node.marks import check_mark, mark_of
from relay_protocol import messages as m


@dataclass
class Publisher:
    _workplaces: Workplaces

    async def push(self, params: m.GitPushParams) -> m.GitPushed:
        at = await self._workplaces.of(params.agent)
        return await anyio.to_thread.run_sync(_push, at, params, abandon_on_cancel=True)

    async def pull_request(self, params: m.PullRequestParams) -> m.PullRequest:
        at = await self._workplaces.of(params.agent)
        return await anyio.to_thread.run_sync(_pull_request, at, params, abandon_on_cancel=True)


def _push(at: Workplace, params: m.GitPushParams) -> m.GitPushed:
    repository, guard = at.repository, at.guard()
    target, is_trusted = pushing.target_of(repository, params.remote), params.confirm == guard.confirmation
    if not params.preview:
        guard.check(params.confirm, "pushed", "relay-node push NAME")
    outgoing = (pushing.ask_remote if is_trusted or not guard.names else pushing.as_last_fetched)(repository, target)
    site = pull_requests.site_of(repository, target.remote, target.addresses)
    into = pull_requests.base_of(repository, site) if site else None
    link = pull_requests.link_to_open(site, into, target.remote_branch, None) if site and into else None
    hooks = hooks_among(repository, pushing.HOOKS)
    behind = (
        f"{target.remote}/{target.remote_branch} has commits that {target.branch} lacks, and a push is never forced. "
        "Pull first, or ask the agent to."
    )
    result = m.GitPushed(
        agent=at.subject.name,
        folder=str(at.folder.root),
        remote=target.remote,
        addresses=tuple(map(without_secrets, target.addresses)),
        branch=target.branch,
        remote_branch=target.remote_branch,
        new_branch=outgoing.is_new,
        up_to_date=outgoing.is_level,
        commits=pushing.described(repository, outgoing.ids),
        commit_count=len(outgoing.ids),
        hooks=hooks,
        guarded=guard.names,
        confirmation=guard.confirmation,
        mark=outgoing.mark(target, hooks),
        link=link,
        problem=behind if outgoing.is_behind else None,
    )
    if params.preview:
        return result
    check_mark(params.mark, result.mark, result, "pushed")
    if result.problem:
        raise unavailable("behind", result.problem)
    # Reaching the remote took time, in which an agent may have been at work.
    at.guard().check(params.confirm, "pushed", "relay-node push NAME")
    guard.accept()
    return result if outgoing.is_level else replace(result, pushed=True, output=pushing.push(repository, target))


def _pull_request(at: Workplace, params: m.PullRequestParams) -> m.PullRequest:
    repository, target = at.repository, pushing.target_of(at.repository, params.remote)
    at.guard().check(None, "opened", "relay-node push NAME")
    if not (site := pull_requests.site_of(repository, target.remote, target.addresses)):
        raise unavailable("no_site", f"{target.remote} is not on a site that has pull requests.")
    if (outgoing := pushing.ask_remote(repository, target)).is_new or outgoing.ids:
        raise unavailable("not_pushed", f"{target.remote} does not have all of {target.branch}. Push first.")
    into = pull_requests.base_of(repository, site)
    last = repository.git("log", "-1", "--no-show-signature", "--encoding=UTF-8", "--format=%s%x00%b", target.tip, "--")
    subject, _, body = shown(last).partition("\0")
    result = m.PullRequest(
        repository=into.name,
        branch=target.remote_branch,
        title=params.title or subject[:250],
        body=body.strip()[:60_000] if params.body is None else params.body,
        with_gh=pull_requests.is_logged_in(repository, into),
        url=pull_requests.link_to_open(site, into, target.remote_branch, params.base),
        mark=mark_of((target, into)),
    )
    if params.preview:
        return result
    check_mark(params.mark, result.mark, result, "opened")
    if not result.with_gh:
        return result
    text = (result.title, result.body, params.base, params.draft)
    url, created = pull_requests.create(repository, target, site, into, *text)
    return replace(result, url=url, exists=True, created=created)
