import { useState } from "preact/hooks";
import { missingFolderIn } from "../../logic/refusals";
import { revealed } from "../../logic/untrusted";
import type { MissingFolder } from "../../protocol";
import type { Computer } from "../../state/computer";
import { Callout } from "../parts/Callout";
import { Failure } from "../parts/Failure";
import { Field, submitting, VERBATIM } from "../parts/Field";
import { useAction } from "../parts/useAction";

interface Props {
  computer: Computer;
  /** A fork that needs the folder. It may have been removed. */
  agent: string;
  onFound(): unknown;
}

export function MovedFolder({ computer, agent, missing, onFound }: Props & { missing: MissingFolder }) {
  const [folder, setFolder] = useState(computer.shortPath(missing.moved_to ?? ""));
  const { busy, error, run } = useAction();
  const relocate = () =>
    run(async () => {
      await computer.link.call("worktree.relocate", { agent, folder });
      await onFound();
    });
  return (
    <form onSubmit={submitting(relocate)}>
      <Callout tone="warning">
        <p>
          The folder <code>{revealed(computer.shortPath(missing.folder))}</code> is no longer there. If it was moved or
          renamed, say where it is.
        </p>
      </Callout>
      <Field label="Where it is now">
        <input
          required
          pattern="[~\/].*"
          title="A path that starts with / or ~"
          placeholder="~/folder"
          value={folder}
          onInput={(event) => setFolder(event.currentTarget.value)}
          {...VERBATIM}
        />
      </Field>
      <Failure error={error} />
      <button type="submit" class="button primary wide" aria-busy={busy}>
        {busy && <span class="spinner" />}
        Use this folder
      </button>
    </form>
  );
}

/** A failure, with the way out if it is about a folder that has moved. */
export function FolderFailure({ error, ...props }: Props & { error: unknown }) {
  const missing = missingFolderIn(error);
  return missing ? <MovedFolder key={missing.folder} missing={missing} {...props} /> : <Failure error={error} />;
}
