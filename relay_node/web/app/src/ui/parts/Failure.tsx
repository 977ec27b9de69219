import { failureSentence } from "../../logic/problems";
import { Callout, Sentence } from "./Callout";

export function Failure({ error }: { error: unknown }) {
  return error ? (
    <Callout tone="error">
      <Sentence text={failureSentence(error)} />
    </Callout>
  ) : null;
}
