// Every screen has an address in the fragment, which no server sees.

export interface ConversationRoute {
  screen: "conversation";
  computer: string;
  id: string;
  /** One that was left. Without it, the active one. */
  branch?: string;
  /** The one to open at. */
  message?: string;
}

export interface CompareRoute {
  screen: "compare";
  computer: string;
  /** The id of the agent or conversation whose isolated forks are compared. */
  source: string;
  /** Which of them, as `setOf` names it. Without it, the newest. */
  set?: string;
}

export interface ChangesRoute {
  screen: "changes";
  computer: string;
  id: string;
  /** A turn's id, or `uncommitted`. Without it, all that it has changed. */
  scope?: string;
}

export interface FleetRoute {
  screen: "feed" | "lint";
  computer: string;
}

interface SettingsRoute {
  screen: "settings";
  /** The computer whose health is to be shown. An empty one stands for the only one. */
  health?: string;
}

export type Route =
  { screen: "roster" | "add" } | SettingsRoute | ConversationRoute | CompareRoute | ChangesRoute | FleetRoute;

export function parseRoute(hash: string): Route {
  try {
    const [, screen, computer, id, part, message] = hash.split("/").map(decodeURIComponent);
    if (screen === "settings" && computer === "health") return { screen, health: id ?? "" };
    if (screen === "settings" || screen === "add") return { screen };
    if ((screen === "feed" || screen === "lint") && computer) return { screen, computer };
    if (screen === "compare" && computer && id) return { screen, computer, source: id, set: part || undefined };
    if (screen === "changes" && computer && id) return { screen, computer, id, scope: part };
    if (screen === "c" && computer && id)
      return { screen: "conversation", computer, id, branch: part || undefined, message };
  } catch {
    // A mangled address leads to the roster, like any unknown one.
  }
  return { screen: "roster" };
}

export const fleetHash = (screen: FleetRoute["screen"], computer: string): string =>
  `#/${screen}/${encodeURIComponent(computer)}`;

export const compareHash = (computer: string, source: string, set?: string): string =>
  `#/compare/${[computer, source, ...(set ? [set] : [])].map(encodeURIComponent).join("/")}`;

export const changesHash = (computer: string, id: string, scope = ""): string =>
  `#/changes/${[computer, id, scope].map(encodeURIComponent).join("/")}`;

export function conversationHash(computer: string, id: string, branch = "", message?: string): string {
  return `#/c/${[computer, id, ...(message ? [branch, message] : branch ? [branch] : [])].map(encodeURIComponent).join("/")}`;
}

export const healthHash = (computer = ""): string => `#/settings/health/${encodeURIComponent(computer)}`;
