// The parts that the sheets for a fork and for a new agent share.
import type { ComponentChildren } from "preact";
import { isAgentName } from "../../logic/names";
import type { Computer } from "../../state/computer";
import { ProblemCallout } from "../parts/Callout";
import { Field, VERBATIM } from "../parts/Field";
import type { Spawning } from "./useSpawn";

interface TextProps {
  value: string;
  onInput(value: string): void;
}

const NAME_RULE = "Use up to 64 letters, digits, dots, dashes and underscores, starting with a letter or digit.";

interface NameProps extends TextProps {
  required?: boolean;
  placeholder?: string;
}

/** Unless a name is required, an empty one is fine: the computer then chooses. */
export function NameField({ value, onInput, required, placeholder = "Chosen for you" }: NameProps) {
  const valid = !value || isAgentName(value);
  return (
    <Field label="Name">
      <input
        ref={(input) => input?.setCustomValidity(valid ? "" : NAME_RULE)}
        value={value}
        required={required}
        placeholder={required ? undefined : placeholder}
        aria-invalid={!valid}
        onInput={(event) => onInput(event.currentTarget.value.replace(/^@/, "").replace(/\s/g, "-"))}
        {...VERBATIM}
      />
      {!valid && <small class="invalid">{NAME_RULE}</small>}
    </Field>
  );
}

export function TaskField({ value, onInput }: TextProps) {
  return (
    <Field label="Task (optional)">
      <textarea
        rows={2}
        value={value}
        placeholder="What should it do first?"
        onInput={(event) => onInput(event.currentTarget.value)}
      />
    </Field>
  );
}

interface ConfirmProps {
  computer: Computer;
  label: string;
  spawning: Pick<Spawning, "busy" | "problem" | "progress">;
  children?: ComponentChildren;
}

export function Confirm({ computer, label, spawning: { busy, problem, progress }, children }: ConfirmProps) {
  const online = computer.online.value;
  return (
    <div class="confirm">
      {problem && <ProblemCallout problem={problem} />}
      <p class="hint" role="status">
        {progress?.message}
      </p>
      {children}
      <button type="submit" class="button primary wide" disabled={!online && !busy} aria-busy={busy}>
        {busy && <span class="spinner" />}
        {!online ? `Waiting for ${computer.name}…` : busy ? "Starting…" : label}
      </button>
    </div>
  );
}
