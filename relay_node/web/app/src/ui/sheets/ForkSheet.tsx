import { Folder } from "lucide-preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { freeName, nameFrom } from "../../logic/names";
import type { Subject } from "../../logic/subjects";
import { harnessLabel } from "../../logic/words";
import type { Level, Message } from "../../protocol";
import { useAnswer } from "../../state/answers";
import type { Computer } from "../../state/computer";
import { everyAgent } from "../../state/computers";
import { draftFiles, filesKey, useDraft } from "../../state/drafts";
import { type Outgoing, redirect } from "../../state/outbox";
import { usePrepared } from "../../state/prepared";
import { toastFailure } from "../../state/toasts";
import { TaskFiles } from "../attachments/Attached";
import { ConversionNotes, HarnessChoices } from "../converting/HarnessChoices";
import { ProblemCallout } from "../parts/Callout";
import { Choices } from "../parts/Choices";
import { Field, submitting } from "../parts/Field";
import { Quote } from "../parts/Quote";
import { Sheet } from "../parts/Sheet";
import { Switch } from "../parts/Switch";
import { useFar } from "../travel/useFar";
import { ContextMeter } from "./ContextMeter";
import { IsolationNotes } from "./IsolationNotes";
import { LevelChoices } from "./LevelChoices";
import { asSource, type ModelChoice, ModelField } from "./ModelField";
import { Confirm, NameField, TaskField } from "./SpawnFields";
import { useSpawn } from "./useSpawn";

interface Props {
  computer: Computer;
  /** A row of the roster, or a name or id that the person typed. */
  source: Subject | string;
  /** One that the source has left. */
  branch?: string;
  before?: Message;
  /** A message that the source would not take, for the fork to get instead. */
  refused?: Outgoing;
}

export function ForkSheet({ computer, source, branch, before, refused }: Props) {
  const { id, title, cli, cwd } =
    typeof source === "string" ? { id: source, title: source, cli: undefined, cwd: undefined } : source;
  const [into, setInto] = useState<string>();
  const [meant, setMeant] = useState(id);
  const far = useFar(computer, meant, into);
  const runsOn = far.to ?? computer;
  const spawning = useSpawn(computer, into ?? cli, far.target);
  const { obstacle, candidates } = spawning;
  const [name, setName] = useState(() => suggestName(title));
  const [taskKey, roleKey] = [`${computer.key}/${id}/fork`, `${computer.key}/${id}/role`];
  const [task, setTask] = useDraft(taskKey);
  const [{ model, effort }, setModel] = useState<ModelChoice>({});
  const [permissions, setPermissions] = useState<Level>();
  const [compact, setCompact] = useState(false);
  const [wantsCopy, setIsolated] = useState(false);
  const [wantsRole, setSpecialist] = useState(false);
  const [isolated, specialist] = far.to ? [false, false] : [wantsCopy, wantsRole];
  const [role, setRole] = useDraft(roleKey);
  const details = useAnswer(computer, "conversation.get", { source: meant, branch }, !obstacle);
  const isolation = useAnswer(computer, "worktree.preview", { source: meant, before: before?.id }, isolated).result;
  const folder = cwd ?? details.result?.cwd;
  const harness = cli ?? details.result?.cli;
  const takesTask = !before && !refused;
  const files = takesTask ? draftFiles(taskKey) : [];

  const undisturbed = details.result?.unfinished ? "finishes its work undisturbed" : "carries on untouched";
  const fate = specialist ? "gets a heads-up to hand that work over" : undisturbed;

  const params = {
    fork_from: meant,
    fork_branch: branch,
    fork_before: before?.id,
    fork_into: into,
    name: name || undefined,
    task: (takesTask && task.trim()) || undefined,
    // The sheet says so, which is as good as choosing it.
    permissions: runsOn.lacks(into ?? harness, "levels") ? ("full" as const) : permissions,
    model: model || undefined,
    effort: effort || undefined,
    compact: compact || undefined,
    worktree: isolated || undefined,
    role: specialist ? role.trim() : undefined,
  };
  // A role changes the folders that the harness is started with.
  usePrepared(computer, "spawn.prepare", obstacle || specialist || far.to ? undefined : params, spawning.busy);
  const drafts = [takesTask && taskKey, takesTask && filesKey(taskKey), specialist && roleKey].filter(
    (key) => key !== false,
  );
  const fork = () =>
    spawning.start({ ...params, attachments: files.length > 0 ? files : undefined }, drafts, (started) => {
      if (refused) toastFailure(redirect(refused, started.computer, started.id));
    });

  const harnessChoices = harness && computer.owned.value && (
    <HarnessChoices
      computer={runsOn}
      cli={harness}
      into={into}
      onChoose={(chosen) => {
        setInto(chosen);
        setModel({});
      }}
    />
  );

  if (obstacle)
    return (
      <Sheet title={`Fork ${title}`}>
        <ProblemCallout problem={obstacle} />
        {far.choice}
        {harnessChoices}
      </Sheet>
    );
  return (
    <Sheet title={branch ? `Fork a branch of ${title}` : `Fork ${title}`}>
      <form onSubmit={submitting(fork)}>
        {far.choice}
        {far.place ?? (
          <div class="field">
            <span>
              Runs on {computer.name} in{isolated && " a copy of"}
            </span>
            <p class="folder">
              <Folder size={16} />
              <span>{folder ? computer.shortPath(folder) : "the folder of its source"}</span>
            </p>
            <p class="hint">
              The original {fate}
              {isolated ? ", with its files to itself." : ", but both agents then edit the same files."}
            </p>
          </div>
        )}
        <NameField value={name} onInput={setName} />
        {takesTask ? (
          <TaskField value={task} onInput={setTask} />
        ) : (
          <div class="field">
            <span>{before ? "Starts before this message, which you can then edit" : "Its first message"}</span>
            <Quote text={(before ?? refused)?.text ?? ""} />
          </div>
        )}
        {takesTask && (task || files.length > 0) && <TaskFiles computer={runsOn} files={files} draftKey={taskKey} />}
        {harnessChoices}
        {into && <ConversionNotes computer={computer} params={params} far={Boolean(far.to)} />}
        {harness && !into && computer.lacks(harness, "fork") && (
          <p class="hint">{harnessLabel(harness)} cannot fork, so the new agent gets the history as one message.</p>
        )}
        <LevelChoices
          computer={runsOn}
          cli={into ?? harness}
          level={permissions}
          inherited={details.result?.permissions}
          isolated={isolated || Boolean(far.to)}
          onChoose={setPermissions}
        />
        {harness && (
          <ModelField
            key={`${runsOn.key} ${into}`}
            computer={runsOn}
            cli={into ?? harness}
            usual={into ? `${harnessLabel(into)}'s default` : asSource(details.result?.model)}
            value={{ model, effort }}
            onChange={setModel}
          />
        )}
        <div class="panel">
          {!far.to && (
            <Switch
              label="Give it its own copy of the files"
              hint="In a git worktree, to merge or discard later."
              on={isolated}
              onToggle={setIsolated}
            />
          )}
          {!into && <ContextMeter details={details} />}
          {(typeof source === "string" || computer.can(source, "compact")) && (
            <Switch
              label="Compact the fork first"
              hint={before ? "It starts with part of this context." : "A fork does not make the context smaller."}
              on={compact}
              onToggle={setCompact}
            />
          )}
          {takesTask && !far.to && computer.fleet.supported.value && (
            <Switch
              label="Split off a specialist"
              hint="It takes over part of the work for good."
              on={specialist}
              onToggle={setSpecialist}
            />
          )}
          {specialist && <RoleField value={role} onInput={setRole} />}
        </div>
        {isolated && (
          <IsolationNotes
            computer={computer}
            isolation={isolation}
            earlier={Boolean(before ?? branch)}
            source={meant}
            first={spawning.first}
          />
        )}
        {far.ignored}
        {candidates.length > 0 && (
          <Choices
            legend="Which one?"
            options={candidates.map((each) => ({
              value: each.id,
              label: `${each.name ?? each.title ?? "Untitled"} · ${each.id.slice(0, 8)}`,
              hint: `${harnessLabel(each.cli)} in ${computer.shortPath(each.cwd)}`,
            }))}
            chosen={[meant]}
            onChoose={setMeant}
          />
        )}
        {far.question ?? (
          <Confirm computer={runsOn} label={specialist ? "Split off" : "Fork"} spawning={spawning}>
            {far.sending}
          </Confirm>
        )}
      </form>
    </Sheet>
  );
}

function RoleField({ value, onInput }: { value: string; onInput(value: string): void }) {
  const box = useRef<HTMLTextAreaElement>(null);
  useEffect(() => box.current?.focus(), []);
  return (
    <Field label="Role">
      <textarea
        ref={box}
        required
        rows={2}
        maxLength={4000}
        value={value}
        placeholder="What does it take over?"
        onInput={(event) => onInput(event.currentTarget.value)}
      />
    </Field>
  );
}

function suggestName(source: string): string {
  const stem = nameFrom(source).replace(/-fork(-\d+)?$/, "");
  return freeName(
    stem ? `${stem}-fork` : "fork",
    everyAgent().map((agent) => agent.name),
  );
}
