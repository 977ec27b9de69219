import { GitCommitHorizontal, Undo2, Upload } from "lucide-preact";
import { openSheet } from "../../state/navigation";
import { CommitSheet } from "./CommitSheet";
import { PushSheet } from "./PushSheet";
import type { Whose } from "./parts";
import { RevertSheet } from "./RevertSheet";

interface Props extends Whose {
  /** The turn that is shown. Without it, all are. */
  turn?: string;
  onChanged(): void;
}

/** What can be done with the changes that are on the screen. */
export function FinishBar({ canRevert, ...props }: Props & { canRevert: boolean }) {
  const { computer, agent } = props;
  return (
    <div class="finish-bar">
      {canRevert && (
        <button type="button" class="button" onClick={() => openSheet(<RevertSheet {...props} />)}>
          <Undo2 size={17} /> Revert…
        </button>
      )}
      <button type="button" class="button primary" onClick={() => openSheet(<CommitSheet {...props} />)}>
        <GitCommitHorizontal size={17} /> Commit…
      </button>
      <button type="button" class="button" onClick={() => openSheet(<PushSheet computer={computer} agent={agent} />)}>
        <Upload size={17} /> Push…
      </button>
    </div>
  );
}

/** A renamed file has two `paths`. */
export const revertFile = (props: Props & { paths: string[] }) => openSheet(<RevertSheet {...props} />);
