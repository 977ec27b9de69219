import type { ComponentChildren } from "preact";

/** For names, paths and links, which a phone's keyboard must not correct. */
export const VERBATIM = { autocapitalize: "none", autocomplete: "off", autocorrect: "off", spellcheck: false } as const;

export function Field({ label, children }: { label: string; children: ComponentChildren }) {
  return (
    // biome-ignore lint/a11y/noLabelWithoutControl: the control is the child.
    <label class="field">
      <span>{label}</span>
      {children}
    </label>
  );
}

export function submitting(action: () => void): (event: Event) => void {
  return (event) => {
    event.preventDefault();
    action();
  };
}
