import { messageOf } from "../../protocol/errors";
import { Callout, Sentence } from "./Callout";

export function Failure({ error }: { error: unknown }) {
  return error ? (
    <Callout tone="error">
      <Sentence text={messageOf(error)} />
    </Callout>
  ) : null;
}
