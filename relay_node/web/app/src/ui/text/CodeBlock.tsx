import { CopyButton } from "../parts/CopyButton";
import { Diff } from "./Diff";

export function CodeBlock({ language, text, wraps }: { language?: string; text: string; wraps?: boolean }) {
  return (
    <div class={wraps ? "code-block wraps" : "code-block"}>
      <div class="code-head">
        <span>{language || "text"}</span>
        <CopyButton text={text} label="Copy" />
      </div>
      {language === "diff" ? <Diff diff={text} /> : <pre tabIndex={0}>{text}</pre>}
    </div>
  );
}
