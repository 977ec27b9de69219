import type { Subject } from "../../logic/subjects";
import type { Computer } from "../../state/computer";
import { ProblemCallout } from "../parts/Callout";
import { submitting } from "../parts/Field";
import { Sheet } from "../parts/Sheet";
import { Confirm } from "./SpawnFields";
import { useSpawn } from "./useSpawn";

export function ContinueSheet({ computer, subject }: { computer: Computer; subject: Subject }) {
  const { start, busy, obstacle, problem } = useSpawn(computer, subject.cli);
  return (
    <Sheet title={`Continue ${subject.title}`}>
      {obstacle ? (
        <ProblemCallout problem={obstacle} />
      ) : (
        <form onSubmit={submitting(() => start({ adopt: subject.id }))}>
          <p>
            This same conversation becomes an agent on {computer.name}, and what you say is added to it. To leave it as
            it is, fork it instead.
          </p>
          <Confirm computer={computer} label="Continue here" busy={busy} problem={problem} />
        </form>
      )}
    </Sheet>
  );
}
