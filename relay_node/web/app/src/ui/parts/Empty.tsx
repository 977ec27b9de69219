import type { LucideIcon } from "lucide-preact";
import type { ComponentChildren } from "preact";

export function Empty({
  icon: Icon,
  title,
  children,
}: {
  icon: LucideIcon;
  title: string;
  children?: ComponentChildren;
}) {
  return (
    <div class="empty">
      <Icon size={32} />
      <h2>{title}</h2>
      <p>{children}</p>
    </div>
  );
}
