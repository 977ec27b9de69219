import type { LucideIcon } from "lucide-preact";

interface Props {
  icon: LucideIcon;
  label: string;
  look?: "plain" | "primary" | "strong";
  disabled?: boolean;
  onClick(event: MouseEvent): void;
}

export function IconButton({ icon: Icon, label, look = "plain", disabled, onClick }: Props) {
  return (
    <button
      type="button"
      class={`icon-button ${look}`}
      aria-label={label}
      title={label}
      disabled={disabled}
      onClick={onClick}
    >
      <Icon size={21} />
    </button>
  );
}
