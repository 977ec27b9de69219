import { Plus, X } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { spawnProblem } from "../../logic/problems";
import type { Subject } from "../../logic/subjects";
import { roughly } from "../../logic/words";
import type { Level, Message, Progress } from "../../protocol";
import { useAnswer } from "../../state/answers";
import type { Computer } from "../../state/computer";
import { draftsAt, useDraft } from "../../state/drafts";
import { go, sheet } from "../../state/navigation";
import { fanOut } from "../../state/spawning";
import { newRequestId } from "../../state/storage";
import { toast } from "../../state/toasts";
import { ProblemCallout } from "../parts/Callout";
import { submitting } from "../parts/Field";
import { IconButton } from "../parts/IconButton";
import { Sheet } from "../parts/Sheet";
import { useAction } from "../parts/useAction";
import { IsolationNotes } from "./IsolationNotes";
import { LevelChoices } from "./LevelChoices";
import { asSource, ModelSelect, useModels } from "./ModelField";
import { Confirm } from "./SpawnFields";
import { useSpawn } from "./useSpawn";

const FEWEST = 2;
const MOST = 8;

interface Way {
  task: string;
  model: string;
}

/** It is kept with its request id, so that sending it again after a reload starts nothing twice. */
interface Form {
  id: string;
  ways: Way[];
  permissions?: Level;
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
  const { ways } = form;
  const change = (changes: Partial<Form>) => store(JSON.stringify({ ...form, ...changes, id: newRequestId() }));
  const details = useAnswer(computer, "conversation.get", { source: source.id, branch }, !obstacle).result;
  const tokens = details?.context_tokens;
  const [choosing, setChoosing] = useState(ways.some(({ model }) => model));
  const { models, standIn } = useModels(computer, source.cli, choosing && !obstacle);
  const isolation = useAnswer(
    computer,
    "worktree.preview",
    { source: source.id, before: before?.id },
    !obstacle,
  ).result;
  const { busy, error, run } = useAction();
  const [progress, setProgress] = useState<Progress>();

  const start = () =>
    run(async () => {
      const own = sheet.peek();
      await first.current?.();
      const request = {
        fork_from: source.id,
        fork_branch: branch,
        fork_before: before?.id,
        attempts: ways.map(({ task, model }) => ({ task, model: model || undefined })),
        permissions: form.permissions,
        request_id: form.id,
      };
      const hash = await fanOut(computer, request, draftsAt([key]), setProgress);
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
              <small>Every fork reads the conversation again.</small>
            </span>
            <span>{tokens ? `${ways.length} × ${roughly(tokens)} tokens` : `${ways.length} × the conversation`}</span>
          </p>
        </div>
        {ways.map((way, index) => (
          <WayFields
            key={index}
            number={index + 1}
            way={way}
            onChange={(changed) => change({ ways: ways.with(index, changed) })}
            onRemove={ways.length > FEWEST ? () => change({ ways: ways.toSpliced(index, 1) }) : undefined}
          >
            {models && (
              <ModelSelect
                label={`Model ${index + 1}`}
                models={models}
                usual={asSource(details?.model)}
                value={way.model}
                onChoose={(model) => change({ ways: ways.with(index, { ...way, model }) })}
              />
            )}
          </WayFields>
        ))}
        {standIn}
        <div class="buttons">
          {ways.length < MOST && (
            <button type="button" class="button tinted" onClick={() => change({ ways: [...ways, wayWith("")] })}>
              <Plus size={16} />
              Add a way{" "}
            </button>
          )}
          {!choosing && (
            <button type="button" class="button tinted" onClick={() => setChoosing(true)}>
              Choose models
            </button>
          )}
        </div>
        <LevelChoices
          computer={computer}
          level={form.permissions}
          inherited={details?.permissions}
          isolated
          onChoose={(permissions) => change({ permissions })}
        />
        <IsolationNotes
          computer={computer}
          isolation={isolation}
          earlier={Boolean(before ?? branch)}
          source={source.id}
          first={first}
        />
        <Confirm
          computer={computer}
          label={`Start ${ways.length} forks`}
          spawning={{
            busy,
            progress: busy ? progress : undefined,
            problem: error ? spawnProblem(error, computer.name, computer.key) : undefined,
          }}
        />
      </form>
    </Sheet>
  );
}

const wayWith = (task: string): Way => ({ task, model: "" });

interface WayProps {
  number: number;
  way: Way;
  onChange(way: Way): void;
  onRemove?(): void;
  children: ComponentChildren;
}

function WayFields({ number, way, onChange, onRemove, children }: WayProps) {
  return (
    <fieldset class="field way">
      <legend>Way {number}</legend>
      {onRemove && <IconButton icon={X} label={`Remove way ${number}`} onClick={onRemove} />}
      <textarea
        rows={2}
        required
        aria-label={`Task ${number}`}
        value={way.task}
        placeholder="What should this one try?"
        onInput={(event) => onChange({ ...way, task: event.currentTarget.value })}
      />
      {children}
    </fieldset>
  );
}
