import { useState } from "preact/hooks";
import { toastFailure } from "../../state/toasts";

const CONFIRM_MS = 1_500;

export function CopyButton({ text, label, look = "quiet" }: { text: string; label: string; look?: string }) {
  const [copied, setCopied] = useState(false);
  const press = async () => {
    await copy(text);
    setCopied(true);
    setTimeout(() => setCopied(false), CONFIRM_MS);
  };
  return (
    <button type="button" class={`button ${look}`} onClick={() => toastFailure(press())}>
      {copied ? "Copied" : label}
    </button>
  );
}

async function copy(text: string): Promise<void> {
  if (isSecureContext) return navigator.clipboard.writeText(text);
  // A page on plain http has only the old way.
  const fill = (event: ClipboardEvent) => {
    event.clipboardData?.setData("text/plain", text);
    event.preventDefault();
  };
  document.addEventListener("copy", fill);
  const done = document.execCommand("copy");
  document.removeEventListener("copy", fill);
  if (!done) throw new Error("The browser would not copy. Select the text instead.");
}
