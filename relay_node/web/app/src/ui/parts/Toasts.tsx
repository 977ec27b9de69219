import { X } from "lucide-preact";
import { dismiss, toasts } from "../../state/toasts";
import { Sentence } from "./Callout";
import { IconButton } from "./IconButton";

export function Toasts() {
  return (
    <div class="toasts" aria-live="polite">
      {toasts.value.map((toast) => (
        <div class="toast" key={toast}>
          <p>
            <Sentence text={toast.text} />
          </p>
          {toast.hash && (
            <a href={toast.hash} onClick={() => dismiss(toast)}>
              Open
            </a>
          )}
          <IconButton icon={X} label="Dismiss" onClick={() => dismiss(toast)} />
        </div>
      ))}
    </div>
  );
}
