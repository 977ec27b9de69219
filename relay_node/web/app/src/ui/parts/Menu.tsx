import type { LucideIcon } from "lucide-preact";

export interface MenuItem {
  icon: LucideIcon;
  label: string;
  dangerous?: boolean;
  run(): void;
}

export function Menu({ items }: { items: MenuItem[] }) {
  return (
    <ul class="menu">
      {items.map(({ icon: Icon, label, dangerous, run }) => (
        <li key={label}>
          <button type="button" class={dangerous ? "dangerous" : undefined} onClick={run}>
            <Icon size={20} />
            {label}
          </button>
        </li>
      ))}
    </ul>
  );
}
