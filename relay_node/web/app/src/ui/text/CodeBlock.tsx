import { CopyButton } from "../parts/CopyButton";
import { Diff } from "./Diff";

export function CodeBlock({ language, text }: { language?: string; text: string }) {
  return (
    <div class="code-block">
      <div class="code-head">
        <span>{language || "text"}</span>
        <CopyButton text={text} label="Copy" />
      </div>
      {language === "diff" ? <Diff diff={text} /> : <pre tabIndex={0}>{text}</pre>}
    </div>
  );
}
