// Every screen has an address in the fragment, which no server sees.

export interface ConversationRoute {
  screen: "conversation";
  computer: string;
  id: string;
  /** One that was left. Without it, the active one. */
  branch?: string;
}

export type Route = { screen: "roster" | "settings" | "add" } | ConversationRoute;

export function parseRoute(hash: string): Route {
  try {
    const [, screen, computer, id, branch] = hash.split("/").map(decodeURIComponent);
    if (screen === "settings" || screen === "add") return { screen };
    if (screen === "c" && computer && id) return { screen: "conversation", computer, id, branch: branch || undefined };
  } catch {
    // A mangled address leads to the roster, like any unknown one.
  }
  return { screen: "roster" };
}

export function conversationHash(computer: string, id: string, branch?: string): string {
  return `#/c/${[computer, id, ...(branch ? [branch] : [])].map(encodeURIComponent).join("/")}`;
}
