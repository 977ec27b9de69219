// What the sheets that revert, commit and push have in common.
import { revealed } from "../../logic/untrusted";
import type { Notice } from "../../protocol";
import { detailsOf } from "../../protocol/errors";
import type { Computer } from "../../state/computer";
import { AtPrompt } from "../compare/AtPrompt";
import { Paths } from "../compare/Paths";
import { Callout, Sentence } from "../parts/Callout";
import { Failure } from "../parts/Failure";
import { Switch } from "../parts/Switch";
import type { Confirming } from "./useConfirming";
import "./finishing.css";

export interface Whose {
  computer: Computer;
  /** The id of an agent, a terminal or a conversation. */
  agent: string;
}

export function Warnings({ notices = [] }: { notices?: Notice[] }) {
  return (
    <>
      {notices.map(({ code, message }) => (
        <Callout key={code} tone="warning">
          <Sentence text={revealed(message)} />
        </Callout>
      ))}
    </>
  );
}

export function Output({ text }: { text?: string }) {
  if (!text) return null;
  return (
    <pre class="printed" tabIndex={0} ref={(element) => element?.scrollTo(0, element.scrollHeight)}>
      {revealed(text)}
    </pre>
  );
}

/** With what a hook, git or `gh` printed. */
export function Refusal({ error }: { error: unknown }) {
  return (
    <>
      <Failure error={error} />
      <Output text={detailsOf(error).output} />
    </>
  );
}

export function Hooks({ hooks }: { hooks: string[] }) {
  return hooks.length > 0 ? (
    <div class="hint">
      These hooks run: <Paths paths={hooks} />
    </div>
  ) : (
    <p class="hint">No hook runs.</p>
  );
}

interface GuardedProps {
  preview: { guarded: string[]; confirmation: string | null };
  /** What was allowed is the files and settings as they were then. */
  allowed?: string;
  onAllow(confirmation?: string): void;
}

export function Guarded({ preview: { guarded, confirmation }, allowed, onAllow }: GuardedProps) {
  if (!confirmation) return null;
  return (
    <>
      <Callout tone="warning">
        An agent has changed these hooks or settings, which can run commands without asking: <Paths paths={guarded} />
      </Callout>
      <div class="panel">
        <Switch
          label="I know of them, and allow them"
          on={allowed === confirmation}
          onToggle={(on) => onAllow(on ? confirmation : undefined)}
        />
      </div>
    </>
  );
}

interface ConfirmProps extends Confirming {
  label: string;
  look?: "primary" | "danger";
  disabled?: boolean;
  onClick(): void;
}

export function Confirm({ label, look = "primary", disabled, onClick, ...state }: ConfirmProps) {
  const anyway = state.prompts.length > 0;
  return (
    <div class="confirm">
      {state.movedOn && (
        <Callout tone="error">Nothing was done, since things have changed. This is how they are now.</Callout>
      )}
      {anyway ? <AtPrompt terminals={state.prompts} /> : <Refusal error={state.failure} />}
      <button
        type="button"
        class={`button ${look} wide`}
        aria-busy={state.busy}
        disabled={disabled || !state.isCurrent}
        onClick={onClick}
      >
        {state.busy && <span class="spinner" />}
        {label}
        {anyway && " anyway"}
      </button>
    </div>
  );
}
