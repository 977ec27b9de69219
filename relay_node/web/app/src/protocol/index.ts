// Names for the parts of the generated types that have none of their own.
import type { Agent, Conversation, Methods, NumberedEvent } from "./types";

export type * from "./types";

export type MethodName = keyof Methods;
export type ParamsOf<M extends MethodName> = Methods[M]["params"];
export type ResultOf<M extends MethodName> = Methods[M]["result"];
export type NodeEvent = NumberedEvent["event"];
export type Level = Agent["permissions"];
export type State = Agent["state"] | Conversation["state"];
