import { BookText, Plus, Trash2 } from "lucide-preact";
import { useEffect } from "preact/hooks";
import { count, harnessLabel } from "../../logic/words";
import type { AgentClass } from "../../protocol";
import type { Computer } from "../../state/computer";
import { openSheet } from "../../state/navigation";
import { IconButton } from "../parts/IconButton";
import { Sheet } from "../parts/Sheet";
import { ConfirmSheet } from "../sheets/ConfirmSheet";
import { ClassSheet } from "./ClassSheet";
import { InstructionsSheet } from "./InstructionsSheet";

export function ClassesSheet({ computer }: { computer: Computer }) {
  useEffect(() => void computer.fleet.loadClasses(), [computer]);
  const classes = computer.fleet.classes.value ?? [];
  const back = () => openSheet(<ClassesSheet computer={computer} />);
  return (
    <Sheet title={`Classes on ${computer.name}`}>
      <p class="hint">A class is a set-up to start agents from: settings, instructions and skills.</p>
      {classes.length > 0 && (
        <ul class="panel">
          {classes.map((each) => (
            <ClassLine key={each.name} computer={computer} agentClass={each} back={back} />
          ))}
        </ul>
      )}
      <button
        type="button"
        class="button tinted wide"
        onClick={() => openSheet(<ClassSheet computer={computer} onSaved={back} />)}
      >
        <Plus size={18} />
        New class
      </button>
    </Sheet>
  );
}

function ClassLine({ computer, agentClass, back }: { computer: Computer; agentClass: AgentClass; back(): void }) {
  const { name, description, cli } = agentClass;
  const agents = computer.agents.value.filter((agent) => agent.agent_class === name).length;
  const askToRemove = () =>
    openSheet(
      <ConfirmSheet
        title={`Remove the class ${name}?`}
        verb="Remove"
        action={() => computer.link.call("class.remove", { name }).then(() => computer.fleet.loadClasses())}
        onDone={back}
      >
        No new agent can start from it. A class that still has agents cannot be removed.
      </ConfirmSheet>,
    );
  return (
    <li class="line class-line">
      <button
        type="button"
        onClick={() => openSheet(<ClassSheet computer={computer} agentClass={agentClass} onSaved={back} />)}
      >
        <span class="unseen">Edit </span>
        {name}
        <small>{[description, cli && harnessLabel(cli), count(agents, "agent")].filter(Boolean).join(" · ")}</small>
      </button>
      <IconButton
        icon={BookText}
        label={`Instructions for ${name}`}
        onClick={() => openSheet(<InstructionsSheet computer={computer} agentClass={name} onSaved={back} />)}
      />
      <IconButton icon={Trash2} label={`Remove ${name}`} onClick={askToRemove} />
    </li>
  );
}
