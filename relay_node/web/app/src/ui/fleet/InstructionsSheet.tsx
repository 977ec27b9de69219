import type { Agent, Layer, LayerParams } from "../../protocol";
import { useAnswer } from "../../state/answers";
import type { Computer } from "../../state/computer";
import { useDraft } from "../../state/drafts";
import { Callout } from "../parts/Callout";
import { Field } from "../parts/Field";
import { Sheet } from "../parts/Sheet";
import { Waiting } from "../parts/Waiting";
import { SaveButton } from "./SaveButton";
import { useSaving } from "./useSaving";

interface Props {
  computer: Computer;
  agent?: Agent;
  agentClass?: string;
  /** In place of closing the sheet. */
  onSaved?(): void;
}

/** One layer: an agent's own, a class's, or with neither the common one. */
export function InstructionsSheet({ computer, agent, agentClass, onSaved }: Props) {
  const which = { agent: agent?.id, agent_class: agentClass };
  const { result: layer, error } = useAnswer(computer, "layer.get", which);
  const owner = agent?.name ?? agentClass;
  const reach = agent
    ? `For this agent alone, after the common ones${agent.agent_class ? ` and those of ${agent.agent_class}` : ""}.`
    : `For every agent ${agentClass ? "of this class" : `on ${computer.name}`}.`;
  return (
    <Sheet title={owner ? `Instructions for ${owner}` : "Common instructions"}>
      {layer ? (
        <Editor computer={computer} which={which} layer={layer} reach={reach} onSaved={onSaved} />
      ) : (
        <Waiting computer={computer} error={error}>
          Reading…
        </Waiting>
      )}
    </Sheet>
  );
}

interface EditorProps extends Pick<Props, "computer" | "onSaved"> {
  which: LayerParams;
  layer: Layer;
  reach: string;
}

function Editor({ computer, which, layer, reach, onSaved }: EditorProps) {
  // As JSON, so that an emptied text is a draft too.
  const [draft, setDraft] = useDraft(`${computer.key}/layer/${layer.kind}/${which.agent ?? which.agent_class ?? ""}`);
  const instructions: string = draft ? JSON.parse(draft) : layer.instructions;
  const saving = useSaving(async () => {
    await computer.link.call("layer.write", { ...which, instructions });
    setDraft("");
  }, onSaved);
  return (
    <form onSubmit={saving.onSubmit}>
      <div>
        <Field label="AGENTS.md">
          <textarea
            class="instructions"
            dir="auto"
            value={instructions}
            placeholder="How to work, in Markdown"
            onInput={({ currentTarget: { value } }) =>
              setDraft(value === layer.instructions ? "" : JSON.stringify(value))
            }
          />
        </Field>
        <p class="hint">{reach} A change reaches a running agent too.</p>
      </div>
      {draft && (
        <Callout
          tone="info"
          action={
            <button type="button" class="button quiet" onClick={() => setDraft("")}>
              Discard
            </button>
          }
        >
          Not saved yet.
        </Callout>
      )}
      <Skills computer={computer} layer={layer} />
      <SaveButton computer={computer} action={saving} />
    </form>
  );
}

function Skills({ computer, layer: { skills, folder } }: { computer: Computer; layer: Layer }) {
  return (
    <div class="field">
      <span>Skills</span>
      {skills.length > 0 && (
        <ul class="panel" aria-label="Skills">
          {skills.map(({ name, description, path }) => (
            <li class="line" key={path}>
              <span>
                {name}
                <small>{description}</small>
              </span>
            </li>
          ))}
        </ul>
      )}
      <p class="hint">
        {skills.length === 0 && "None yet. "}A skill can run commands, so it is added only on {computer.name}, in:
      </p>
      <p class="folder">{computer.shortPath(folder)}/.agents/skills</p>
    </div>
  );
}
