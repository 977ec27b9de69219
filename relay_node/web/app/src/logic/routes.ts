// Every screen has an address in the fragment, which no server sees.

export type Route =
  { screen: "roster" | "settings" | "add" } | { screen: "conversation"; computer: string; id: string };

export function parseRoute(hash: string): Route {
  const [, screen, computer, id] = hash.split("/");
  if (screen === "settings" || screen === "add") return { screen };
  try {
    if (screen === "c" && computer && id) return { screen: "conversation", computer, id: decodeURIComponent(id) };
  } catch {
    // A mangled address leads to the roster, like any unknown one.
  }
  return { screen: "roster" };
}

export const conversationHash = (computer: string, id: string): string => `#/c/${computer}/${encodeURIComponent(id)}`;
