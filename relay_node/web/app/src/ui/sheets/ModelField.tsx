// Models are picked from the harness's own list. Asking for that starts the harness, so it waits for a tap.
import { useState } from "preact/hooks";
import { harnessLabel } from "../../logic/words";
import type { ModelOption } from "../../protocol";
import { useAnswer } from "../../state/answers";
import type { Computer } from "../../state/computer";
import { Select } from "../parts/Select";
import { Waiting } from "../parts/Waiting";

/** What is empty is left as it would be. */
export interface ModelChoice {
  model?: string | null;
  effort?: string | null;
}

/** Gives the list, or else what to show in its place. A harness that has no models gets neither. */
export function useModels(computer: Computer, cli: string, wanted: boolean) {
  const hasModels = !computer.lacks(cli, "models");
  const { result: models, error } = useAnswer(computer, "model.list", { cli }, wanted && hasModels);
  if (!hasModels) return {};
  const standIn = wanted && !models && (
    <Waiting computer={computer} error={error}>{`Asking ${harnessLabel(cli)} for its models…`}</Waiting>
  );
  return { models, standIn };
}

interface Props {
  computer: Computer;
  cli: string;
  /** What holds unless one is chosen. */
  usual: string;
  value: ModelChoice;
  onChange(value: ModelChoice): void;
}

export function ModelField({ computer, cli, usual, value, onChange }: Props) {
  const [open, setOpen] = useState(false);
  const { models, standIn } = useModels(computer, cli, open);
  if (computer.lacks(cli, "models")) return null;
  if (!models)
    return (
      <div>
        <p class="model-line">
          <span>Model</span>
          <span>{[value.model || usual, value.effort].filter(Boolean).join(" · ")}</span>
          {!open && (
            <button type="button" class="button quiet" aria-label="Change the model" onClick={() => setOpen(true)}>
              Change
            </button>
          )}
        </p>
        {standIn}
      </div>
    );
  const efforts = effortsAmong(models.find(({ id }) => id === value.model)?.efforts, value.effort);
  return (
    <div class={efforts.length > 0 ? "pair" : undefined}>
      <ModelSelect
        models={models}
        usual={usual}
        value={value.model}
        onChoose={(model) => onChange({ model, effort: null })}
      />
      <EffortSelect efforts={efforts} value={value.effort} onChoose={(effort) => onChange({ ...value, effort })} />
    </div>
  );
}

interface SelectProps {
  number?: number;
  models: ModelOption[];
  usual: string;
  value?: string | null;
  onChoose(model: string): void;
}

export function ModelSelect({ number, models, usual, value, onChoose }: SelectProps) {
  const hasNamesake = ({ id, name }: ModelOption) => models.some((other) => other.name === name && other.id !== id);
  const options = models.map((model) => ({ value: model.id, label: hasNamesake(model) ? model.id : model.name }));
  const chosen = models.find(({ id }) => id === value);
  // One that was set on the computer need not be in the list.
  if (value && !chosen) options.unshift({ value, label: value });
  return (
    <Select
      label="Model"
      number={number}
      options={[{ value: "", label: usual }, ...options]}
      value={value ?? ""}
      hint={chosen?.description}
      onChoose={onChoose}
    />
  );
}

/** One that was set on the computer need not be among those that are `offered`. */
export const effortsAmong = (offered: string[] | undefined, chosen?: string | null): string[] =>
  [...new Set([...(offered ?? []), chosen ?? ""])].filter(Boolean);

interface EffortProps {
  number?: number;
  efforts: string[];
  value?: string | null;
  onChoose(effort: string): void;
}

export function EffortSelect({ number, efforts, value, onChoose }: EffortProps) {
  if (efforts.length === 0) return null;
  const options = ["", ...efforts].map((effort) => ({ value: effort, label: effort || "As usual" }));
  return <Select label="Effort" number={number} options={options} value={value ?? ""} onChoose={onChoose} />;
}

export const asSource = (model?: string | null): string => (model ? `The source's (${model})` : "The source's");
