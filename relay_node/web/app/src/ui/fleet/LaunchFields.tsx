// How a harness is started: what an agent's settings and a class share.

import { toggled } from "../../logic/changes";
import { useAnswer } from "../../state/answers";
import type { Computer } from "../../state/computer";
import { Choices } from "../parts/Choices";
import { Field, VERBATIM } from "../parts/Field";

interface ArgumentsProps {
  computer: Computer;
  cli: string;
  value: string[];
  onChange(value: string[]): void;
}

export function ArgumentsField({ computer, cli, value, onChange }: ArgumentsProps) {
  const sets = useAnswer(computer, "argument.list", {}).result ?? [];
  const defined = sets.filter((set) => set.cli === cli).map(({ name }) => name);
  // One that the computer no longer defines can still be unticked.
  const names = [...new Set([...defined, ...value])];
  return (
    <div>
      <Choices
        legend="Argument sets"
        multiple
        options={names.map((name) => ({ value: name, label: name }))}
        chosen={value}
        onChoose={(name) => onChange(toggled(value, name))}
      />
      <p class="hint">
        {names.length === 0 && "None yet. "}They are defined in the settings file on {computer.name}.
      </p>
    </div>
  );
}

export const linesOf = (text: string): string[] => text.split("\n").flatMap((line) => line.trim() || []);

export function DirectoriesField({ value, onChange }: { value: string; onChange(value: string): void }) {
  const valid = linesOf(value).every((line) => /^[/~]/.test(line));
  const rule = "One whole path on each line, starting with / or ~.";
  return (
    <div>
      <Field label="Extra directories">
        <textarea
          ref={(box) => box?.setCustomValidity(valid ? "" : rule)}
          rows={Math.max(2, value.split("\n").length)}
          value={value}
          placeholder="None"
          aria-invalid={!valid}
          onInput={(event) => onChange(event.currentTarget.value)}
          {...VERBATIM}
        />
      </Field>
      <p class={valid ? "hint" : "hint invalid"}>{valid ? "Other folders to work in, one on each line." : rule}</p>
    </div>
  );
}

export const PERSISTENT = {
  label: "Keep the conversation",
  hint: "Otherwise a pause or a restart begins a new one.",
};
