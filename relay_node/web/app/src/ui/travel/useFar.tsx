import { Folder } from "lucide-preact";
import { useEffect, useState } from "preact/hooks";
import type { SpawnParams } from "../../protocol";
import { detailsOf, messageOf, reasonOf } from "../../protocol/errors";
import { type Answer, unlessDropped, useAnswer } from "../../state/answers";
import type { Computer } from "../../state/computer";
import { computers, computerWith } from "../../state/computers";
import { findClone, forkTo } from "../../state/travel";
import { IgnoredList } from "../ignored/IgnoredList";
import { Callout } from "../parts/Callout";
import { Choices } from "../parts/Choices";
import { Field, VERBATIM } from "../parts/Field";
import { Select } from "../parts/Select";
import { Waiting } from "../parts/Waiting";
import type { Far } from "../sheets/useSpawn";
import { useHeld } from "./Held";
import { useSending } from "./Sending";

/** The fork sheet's part for another computer. `to` is undefined while the fork stays on its source's. */
export function useFar(from: Computer, source: string, into?: string) {
  const [key, setKey] = useState(from.key);
  const [cwd, setCwd] = useState<string>();
  const [ignored, setIgnored] = useState<string[]>([]);
  const { watch, sending } = useSending();
  const { confirm, question } = useHeld();
  const to = key === from.key ? undefined : computerWith(key);
  const owned = computers.value.filter((each) => each.owned.value && !each.shutOut.value);
  const files = useAnswer(from, "ignored.list", { source }, Boolean(to)).result?.files ?? [];

  const target: Far | undefined = to && {
    to,
    fork: (params, show, drafts) =>
      watch(show, (carrying) => forkTo(from, to, { ...params, cwd }, { ignored, confirm, drafts, ...carrying })),
  };
  return {
    to,
    target,
    question,
    choice: owned.length > 1 && (
      <Select
        label="Computer"
        value={key}
        options={owned.map((each) => ({
          value: each.key,
          label: each.online.value ? each.name : `${each.name} (offline)`,
          disabled: each !== from && !each.online.value,
        }))}
        onChoose={(chosen) => {
          setKey(chosen);
          setCwd(undefined);
        }}
      />
    ),
    place: to && (
      <FarFolder key={key} from={from} to={to} params={{ fork_from: source, fork_into: into, cwd }} onChoose={setCwd} />
    ),
    ignored: to && files.length > 0 && (
      <IgnoredList
        legend={`Ignored files to send to ${to.name}`}
        files={files}
        ticked={ignored}
        onChange={setIgnored}
      />
    ),
    sending,
  };
}

interface FarFolderProps {
  from: Computer;
  to: Computer;
  params: SpawnParams;
  onChoose(cwd: string | undefined): void;
}

/** Which clone the fork gets a worktree of. */
export function FarFolder({ from, to, params, onChoose }: FarFolderProps) {
  const [{ result: found, error }, setAnswer] = useState<Answer<Awaited<ReturnType<typeof findClone>>>>({});
  const [clones, setClones] = useState<string[]>([]);
  const [typing, setTyping] = useState(false);
  useEffect(() => {
    setAnswer({});
    return unlessDropped(findClone(from, to, params), ({ result, error }) => {
      setAnswer({ result, error });
      const { folders, reason } = detailsOf(error);
      if (folders) setClones(folders);
      if (reason === "folder_needed") setTyping(true);
    });
  }, [from, to, JSON.stringify(params)]);
  const reason = reasonOf(error);
  const folder = found?.clone.folder;
  return (
    <>
      {clones.length > 0 && !typing ? (
        <Choices
          legend={`Which clone on ${to.name}?`}
          options={clones.map((each) => ({ value: each, label: to.shortPath(each) }))}
          chosen={[params.cwd]}
          onChoose={onChoose}
        />
      ) : found ? (
        <div class="field">
          <span>
            Runs on {to.name} in{found.commits && " a worktree of"}
          </span>
          <div class="clone">
            <p class="folder">
              <Folder size={16} />
              <span>{folder ? to.shortPath(folder) : "the repository, which is sent"}</span>
            </p>
            {!typing && (
              <button type="button" class="button quiet" aria-label="Change the clone" onClick={() => setTyping(true)}>
                Change
              </button>
            )}
          </div>
          <p class="hint">
            {!found.commits
              ? "The source works in no git repository, so only its conversation travels."
              : folder
                ? "It gets the unpushed commits and uncommitted files. The checkout there stays as it is."
                : `${to.name} has no clone of it. Up to 512 MiB of history can be sent.`}
          </p>
        </div>
      ) : (
        !error && <Waiting computer={to}>Looking for the project…</Waiting>
      )}
      {reason === "folder_needed" ? (
        <p class="hint">The source works in no git repository, so only its conversation can travel.</p>
      ) : (
        Boolean(error) && reason !== "several_clones" && <Callout tone="error">{messageOf(error)}</Callout>
      )}
      {typing && (
        <Field label={`Folder on ${to.name}`}>
          <input
            defaultValue={params.cwd ?? undefined}
            placeholder="~/code/project"
            pattern="[~\/].*"
            onChange={(event) => onChoose(event.currentTarget.value.trim() || undefined)}
            {...VERBATIM}
          />
        </Field>
      )}
    </>
  );
}
