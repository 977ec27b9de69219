import { useEffect, useRef, useState } from "preact/hooks";
import { called } from "../../logic/subjects";
import { revealed } from "../../logic/untrusted";
import { count, harnessLabel, levelLabel, roughly } from "../../logic/words";
import type { ForkRequest, RequestedFork } from "../../protocol";
import { reasonOf } from "../../protocol/errors";
import { useAnswer } from "../../state/answers";
import type { Computer } from "../../state/computer";
import { useDraft } from "../../state/drafts";
import { allowRequest, computerCalled, requestOn, waits } from "../../state/forkRequests";
import { closeSheet, sheet } from "../../state/navigation";
import { toast, toastFailure } from "../../state/toasts";
import type { FirstStep } from "../ignored/IgnoredOffer";
import { Callout, Sentence } from "../parts/Callout";
import { Failure } from "../parts/Failure";
import { Field } from "../parts/Field";
import { Sheet } from "../parts/Sheet";
import { useAction } from "../parts/useAction";
import { IsolationNotes } from "../sheets/IsolationNotes";
import { useHeld } from "../travel/Held";
import { QuotaLines } from "../usage/QuotaLines";
import "./fork-requests.css";

export function ForkRequestSheet({ computer, id }: { computer: Computer; id: string }) {
  const [request, setRequest] = useState<ForkRequest>();
  const [progress, setProgress] = useState("");
  const [reason, setReason] = useDraft(`${computer.key}/fork-request/${id}`);
  const { busy, error, run } = useAction();
  const { confirm, question } = useHeld();
  const first: FirstStep = useRef(undefined);
  const asker = computer.agents.value.find((agent) => agent.fork_requests?.some((one) => one.id === id && one.waits));
  const load = async () => setRequest(await requestOn(computer, id));
  useEffect(() => void run(load), [id, asker?.permissions]);
  const isOver = !asker && (!busy || Boolean(question));
  useEffect(() => {
    if (isOver) closeSheet();
  }, [isOver]);

  const missing = request?.forks.filter(waits) ?? [];
  const copies = Boolean(request?.isolated) && missing.some((fork) => !fork.computer);
  const source = request?.agent_id ?? "";
  const isolation = useAnswer(computer, "worktree.preview", { source }, copies).result;

  const allow = async () => {
    const own = sheet.peek();
    setProgress("");
    await first.current?.();
    const allowing = allowRequest(computer, id, { confirm, onProgress: ({ message }) => setProgress(message) });
    const allowed = await allowing.catch((failure: unknown) => {
      if (sheet.peek() !== own || reasonOf(failure) === "closed") toastFailure(allowing);
      throw failure;
    });
    if (sheet.peek() !== own && allowed.forks.some(({ problem }) => problem))
      toast(`Not every fork of ${allowed.agent} could be made. Its request says why.`);
  };
  const deny = async () => {
    await computer.link.call("fork_request.answer", { id, decision: "deny", reason: reason.trim() || undefined });
    setReason("");
  };

  const isRest = request?.forks.some(({ made }) => made);
  const canAllow = missing.some((fork) => !fork.computer || computerCalled(fork.computer));
  return (
    <Sheet title={`${asker ? called(asker) : (request?.agent ?? "An agent")} asks to be forked`}>
      {request?.reason && <p dir="auto">The agent says: {revealed(request.reason)}</p>}
      <ol class="requested-forks">
        {request?.forks.map((fork, number) => (
          <Fork key={number} fork={fork} home={computer} />
        ))}
      </ol>
      {request && <Terms request={request} forks={missing.length} />}
      {copies && isolation && !question && (
        <fieldset class="stack" disabled={busy}>
          <IsolationNotes computer={computer} isolation={isolation} earlier={false} source={source} first={first} />
        </fieldset>
      )}
      {!question && (
        <Field label="If you decline, tell it why">
          <input value={reason} maxLength={4000} onInput={(event) => setReason(event.currentTarget.value)} />
        </Field>
      )}
      {question && <Failure error={error} />}
      {question ?? (
        <div class="confirm">
          <Failure error={error} />
          {busy && progress && (
            <p class="hint" role="status">
              {progress}
            </p>
          )}
          <fieldset class="buttons" disabled={busy || !request || !computer.commandable.value}>
            <button type="button" class="button" onClick={() => run(deny)}>
              {isRest ? "Decline the rest" : "Decline"}
            </button>
            <button
              type="button"
              class="button primary"
              disabled={!canAllow}
              aria-busy={busy}
              onClick={() => run(() => allow().finally(load))}
            >
              {busy && <span class="spinner" />}
              Start {count(missing.length, "fork")}
            </button>
          </fieldset>
        </div>
      )}
    </Sheet>
  );
}

function Fork({ fork, home }: { fork: RequestedFork; home: Computer }) {
  const { harness, model, effort, computer, made, problem } = fork;
  const there = computer ? computerCalled(computer) : home;
  return (
    <li>
      <strong>
        {revealed([harnessLabel(harness), model, effort].filter(Boolean).join(" · "))} on{" "}
        {revealed(computer ?? home.name)}
      </strong>
      <p dir="auto">{revealed(fork.task)}</p>
      {there && waits(fork) && <QuotaLines computer={there} harnesses={[harness]} />}
      {made && <p class="hint">Started, as {made.name}.</p>}
      {problem && (
        <Callout tone="error">
          <Sentence text={problem} />
        </Callout>
      )}
      {!there && waits(fork) && (
        <Callout tone="warning">This device owns no computer of that name that is online.</Callout>
      )}
    </li>
  );
}

function Terms({ request, forks }: { request: ForkRequest; forks: number }) {
  const tokens = request.context_tokens;
  const travels = request.forks.some(({ computer }) => computer);
  return (
    <dl class="terms">
      <dt>Permissions</dt>
      <dd>{levelLabel(request.permissions)}</dd>
      <dt>Files</dt>
      <dd>
        {request.isolated ? "A copy for each fork." : "The agent's own folder."}
        {travels && " Ignored files do not go to another computer."}
      </dd>
      <dt>Cost</dt>
      <dd>{tokens ? `About ${roughly(tokens * forks)} tokens of history to begin with` : "Not known"}</dd>
    </dl>
  );
}
