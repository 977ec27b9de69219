import { conversationHash } from "../logic/routes";
import type { RewindParams } from "../protocol";
import type { Computer } from "./computer";
import { composerKey, offerDraft } from "./drafts";
import { setWarnings } from "./warnings";

/** Returns the address of the agent's conversation. */
export async function rewind(computer: Computer, params: RewindParams): Promise<string> {
  const { agent, draft, warnings } = await computer.link.call("agent.rewind", params);
  if (draft) offerDraft(composerKey(computer.key, agent.id), draft);
  setWarnings(agent.id, warnings);
  return conversationHash(computer.key, agent.id);
}
