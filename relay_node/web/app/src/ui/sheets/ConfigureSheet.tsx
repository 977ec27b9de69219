import { useState } from "preact/hooks";
import type { ConfigureParams } from "../../protocol";
import { useAnswer } from "../../state/answers";
import type { Computer } from "../../state/computer";
import { PendingLevel } from "../conversation/PendingLevel";
import { Choices } from "../parts/Choices";
import { Failure } from "../parts/Failure";
import { Sheet } from "../parts/Sheet";
import { useAction } from "../parts/useAction";
import { Waiting } from "../parts/Waiting";
import { LevelChoices } from "./LevelChoices";

/** What is ticked is what holds now, never merely what was tapped. */
export function ConfigureSheet({ computer, id }: { computer: Computer; id: string }) {
  const agent = computer.subject(id)?.agent;
  // A paused agent has no process to ask.
  const [paused] = useState(agent?.state === "paused");
  const own = useAnswer(computer, "agent.options", { agent: id }, !paused);
  const general = useAnswer(computer, "model.list", { cli: agent?.cli ?? "" }, paused);
  const options = own.result?.models ?? general.result;
  const { busy, error, run } = useAction();
  const change = (changes: Omit<ConfigureParams, "agent">) =>
    run(async () => computer.remember(await computer.link.call("agent.configure", { agent: id, ...changes })));

  const offered = options ?? [];
  // An agent may report its model by an alias or by its full name.
  const current =
    offered.find((model) => model.id === agent?.model) ??
    offered.find((model) => model.resolves_to && model.resolves_to === agent?.model);
  const models = offered.map(({ id, name, description, resolves_to }) => ({
    value: id,
    label: name,
    hint: [resolves_to, description].filter(Boolean).join(" · "),
  }));
  if (agent?.model && !current) models.unshift({ value: agent.model, label: agent.model, hint: "" });
  const efforts = current?.efforts ?? [];

  return (
    <Sheet title="Model and permissions">
      <div class="stack" aria-busy={busy}>
        <LevelChoices
          computer={computer}
          cli={agent?.cli}
          level={agent?.permissions}
          onChoose={(permissions) => change({ permissions })}
        />
        {agent && <PendingLevel computer={computer} agent={agent} />}
        {agent?.pending_permissions && (
          <button type="button" class="button quiet" onClick={() => change({ permissions: agent.permissions })}>
            Keep its present permissions
          </button>
        )}
        {!options && (
          <Waiting computer={computer} error={own.error ?? general.error}>
            Asking which models there are…
          </Waiting>
        )}
        {options && models.length > 0 && (
          <Choices
            legend="Model"
            options={models}
            chosen={[current?.id ?? agent?.model]}
            onChoose={(model) => change({ model })}
          />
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
      {Boolean(error) && (
        <div class="confirm">
          <Failure error={error} about={agent && { computer, agent }} />
        </div>
      )}
    </Sheet>
  );
}
