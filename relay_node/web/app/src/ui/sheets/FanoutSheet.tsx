import { Plus } from "lucide-preact";
import { useState } from "preact/hooks";
import { spawnProblem } from "../../logic/problems";
import type { Subject } from "../../logic/subjects";
import { attemptOf, isUsual, type Way } from "../../logic/ways";
import { roughly } from "../../logic/words";
import type { Level, Message, Progress } from "../../protocol";
import { useAnswer } from "../../state/answers";
import type { Computer } from "../../state/computer";
import { draftFiles, draftsAt, filesKey, spendDrafts, useDraft } from "../../state/drafts";
import { fanOutAcross } from "../../state/fanningOut";
import { go, sheet } from "../../state/navigation";
import { usePrepared } from "../../state/prepared";
import { fanOut } from "../../state/spawning";
import { newRequestId } from "../../state/storage";
import { toast } from "../../state/toasts";
import { TaskFiles } from "../attachments/Attached";
import { RunnerFields, WayFields } from "../fanout/WayFields";
import { IgnoredList } from "../ignored/IgnoredList";
import { ProblemCallout } from "../parts/Callout";
import { Field, submitting } from "../parts/Field";
import { Sheet } from "../parts/Sheet";
import { Switch } from "../parts/Switch";
import { useAction } from "../parts/useAction";
import { useHeld } from "../travel/Held";
import { IsolationNotes } from "./IsolationNotes";
import { LevelChoices } from "./LevelChoices";
import { Confirm } from "./SpawnFields";
import { useSpawn } from "./useSpawn";

const FEWEST = 2;
const MOST = 8;

/** It is kept with its request id, so that sending it again after a reload starts nothing twice. */
interface Form {
  id: string;
  ways: Way[];
  permissions?: Level;
  /** The first way's task is that of all. */
  oneTask?: boolean;
}

interface Props {
  computer: Computer;
  source: Subject;
  branch?: string;
  before?: Message;
}

export function FanoutSheet({ computer, source, branch, before }: Props) {
  const { obstacle, first } = useSpawn(computer, source.cli);
  const key = `${computer.key}/${source.id}/fanout/${branch ?? ""}/${before?.id ?? ""}`;
  const [stored, store] = useDraft(key);
  const [blank] = useState<Form>(() => ({ id: newRequestId(), ways: [before?.text ?? "", ""].map(wayWith) }));
  const form: Form = stored ? JSON.parse(stored) : blank;
  const { ways, oneTask = false } = form;
  const files = draftFiles(key);
  const firstTask = ways[0]?.task ?? "";
  const change = (changes: Partial<Form>) => store(JSON.stringify({ ...form, ...changes, id: newRequestId() }));
  const details = useAnswer(computer, "conversation.get", { source: source.id, branch }, !obstacle).result;
  const tokens = details?.context_tokens;
  const [choosing, setChoosing] = useState(oneTask || !ways.every(isUsual));
  const isolation = useAnswer(
    computer,
    "worktree.preview",
    { source: source.id, before: before?.id },
    !obstacle,
  ).result;
  const { busy, error, run } = useAction();
  const [progress, setProgress] = useState<Progress>();
  const attempts = ways.map((way, index) => attemptOf(oneTask ? { ...way, task: firstTask } : way, index));
  // The sheet says so, which is as good as choosing it. It says nothing of another harness.
  const permissions =
    computer.lacks(details?.cli, "levels") && !ways.some(({ cli }) => cli) ? "full" : form.permissions;
  const point = { fork_from: source.id, fork_branch: branch, fork_before: before?.id, permissions };
  const here = attempts.filter((_, index) => !ways[index]?.computer);
  const ready = !obstacle && isolation && !isolation.problem && here.length > 0;
  usePrepared(computer, "fanout.prepare", ready ? { ...point, attempts: here } : undefined, busy);
  const goesFar = here.length < ways.length;
  const { confirm, question } = useHeld();
  const ignored = useAnswer(computer, "ignored.list", { source: source.id }, goesFar).result?.files ?? [];
  const [sent, setSent] = useState<string[]>([]);
  const changeWay = (index: number, way: Way) => change({ ways: ways.with(index, way) });
  const remove = (index: number) =>
    change({
      ways: ways.toSpliced(index, 1).map((way, at) => (oneTask && at === 0 ? { ...way, task: firstTask } : way)),
    });

  const start = () =>
    run(async () => {
      const own = sheet.peek();
      await first.current?.();
      const request = { ...point, attempts, attachments: files.length > 0 ? files : undefined, request_id: form.id };
      const drafts = draftsAt([key, filesKey(key)]);
      const starting = goesFar
        ? fanOutAcross(computer, request, ways, { ignored: sent, confirm, onProgress: setProgress })
        : fanOut(computer, request, drafts, setProgress);
      const hash = await starting.catch((failure: unknown) => {
        if (goesFar) change({}); // The next try is a new fan-out, from the point of that moment.
        throw failure;
      });
      spendDrafts(drafts);
      if (sheet.peek() === own) go(hash);
      else toast(`The forks of ${source.title} have started.`, hash);
    });

  const title = "Try several ways";
  if (obstacle)
    return (
      <Sheet title={title}>
        <ProblemCallout problem={obstacle} />
      </Sheet>
    );
  return (
    <Sheet title={title}>
      <form onSubmit={submitting(start)}>
        <p class="hint">Each is a fork of {source.title}, from the same point, with its own copy of the files.</p>
        <div class="panel">
          <p class="line">
            <span>
              Cost to start
              <small>Each reads the conversation.</small>
            </span>
            <span>{tokens ? `${ways.length} × ${roughly(tokens)} tokens` : `${ways.length} × the conversation`}</span>
          </p>
          {choosing && <Switch label="One task for all" on={oneTask} onToggle={(on) => change({ oneTask: on })} />}
        </div>
        {oneTask && (
          <Field label="Task">
            <textarea
              rows={2}
              required
              value={firstTask}
              placeholder="What should they all do?"
              onInput={(event) => changeWay(0, { ...ways[0], task: event.currentTarget.value })}
            />
          </Field>
        )}
        {ways.map((way, index) => (
          <WayFields
            key={index}
            number={index + 1}
            task={oneTask ? undefined : way.task}
            onTask={(task) => changeWay(index, { ...way, task })}
            onRemove={ways.length > FEWEST ? () => remove(index) : undefined}
          >
            {choosing && (
              <RunnerFields
                computer={computer}
                source={source}
                number={index + 1}
                way={way}
                onChange={(changed) => changeWay(index, changed)}
              />
            )}
          </WayFields>
        ))}
        {(firstTask || files.length > 0) && <TaskFiles computer={computer} files={files} draftKey={key} />}
        {files.length > 0 && <p class="hint">Every fork gets these files.</p>}
        {ways.some(({ cli }) => cli) && (
          <p class="hint">
            For another harness the conversation is converted: tool calls become text, and thinking is left out.
          </p>
        )}
        <div class="buttons">
          {ways.length < MOST && (
            <button type="button" class="button tinted" onClick={() => change({ ways: [...ways, wayWith("")] })}>
              <Plus size={16} />
              Add a way
            </button>
          )}
          {!choosing && (
            <button type="button" class="button tinted" onClick={() => setChoosing(true)}>
              Choose agents
            </button>
          )}
        </div>
        <LevelChoices
          computer={computer}
          cli={details?.cli}
          level={form.permissions}
          inherited={details?.permissions}
          isolated
          onChoose={(permissions) => change({ permissions })}
        />
        {here.length > 0 && (
          <IsolationNotes
            computer={computer}
            isolation={isolation}
            earlier={Boolean(before ?? branch)}
            source={source.id}
            first={first}
          />
        )}
        {goesFar && ignored.length > 0 && (
          <IgnoredList
            legend="Ignored files to send to other computers"
            files={ignored}
            ticked={sent}
            onChange={setSent}
          />
        )}
        {question ?? (
          <Confirm
            computer={computer}
            label={`Start ${ways.length} forks`}
            spawning={{
              busy,
              progress: busy ? progress : undefined,
              problem: error ? spawnProblem(error, computer.name, computer.key) : undefined,
            }}
          />
        )}
      </form>
    </Sheet>
  );
}

const wayWith = (task: string): Way => ({ task });
