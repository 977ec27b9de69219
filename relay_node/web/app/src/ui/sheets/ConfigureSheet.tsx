import type { ConfigureParams } from "../../protocol";
import type { Computer } from "../../state/computer";
import { useAgentOptions } from "../../state/options";
import { Choices } from "../parts/Choices";
import { Failure } from "../parts/Failure";
import { Sheet } from "../parts/Sheet";
import { useAction } from "../parts/useAction";
import { LevelChoices } from "./LevelChoices";

/** A choice takes effect at once. What is ticked is what the agent reports, never merely what was tapped. */
export function ConfigureSheet({ computer, id }: { computer: Computer; id: string }) {
  const agent = computer.subject(id)?.agent;
  const { options, error: optionsError } = useAgentOptions(computer, id, true);
  const { busy, error, run } = useAction();
  const change = (changes: Omit<ConfigureParams, "agent">) =>
    run(async () => computer.remember(await computer.link.call("agent.configure", { agent: id, ...changes })));

  const models =
    options?.models.map((model) => ({ value: model.id, label: model.name, hint: model.description })) ?? [];
  if (agent?.model && !models.some(({ value }) => value === agent.model))
    models.unshift({ value: agent.model, label: agent.model, hint: "" });
  const efforts = options?.models.find((model) => model.id === agent?.model)?.efforts ?? [];

  return (
    <Sheet title="Model and permissions">
      <Failure error={error ?? optionsError} />
      <div class="stack" aria-busy={busy}>
        <LevelChoices
          computer={computer}
          level={agent?.permissions}
          onChoose={(permissions) => change({ permissions })}
        />
        {!options && !optionsError && (
          <p class="hint">
            <span class="spinner" /> Asking which models there are…
          </p>
        )}
        {options && (
          <Choices legend="Model" options={models} chosen={[agent?.model]} onChoose={(model) => change({ model })} />
        )}
        {efforts.length > 0 && (
          <Choices
            legend="Effort"
            segmented
            options={efforts.map((value) => ({ value, label: value }))}
            chosen={[agent?.effort]}
            onChoose={(effort) => change({ effort })}
          />
        )}
      </div>
    </Sheet>
  );
}
