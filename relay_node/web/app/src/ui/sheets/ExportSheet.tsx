import { useState } from "preact/hooks";
import type { Subject } from "../../logic/subjects";
import { count, roughly } from "../../logic/words";
import type { Export } from "../../protocol";
import { useAnswer } from "../../state/answers";
import type { Computer } from "../../state/computer";
import { closeSheet, openSheet } from "../../state/navigation";
import { Callout } from "../parts/Callout";
import { Failure } from "../parts/Failure";
import { Sheet } from "../parts/Sheet";
import { Switch } from "../parts/Switch";
import { useAction } from "../parts/useAction";
import { Waiting } from "../parts/Waiting";
import { CodeBlock } from "../text/CodeBlock";

export function ExportSheet({ computer, subject, branch }: { computer: Computer; subject: Subject; branch?: string }) {
  const source = { source: subject.id, branch };
  const { result: contents, error: countError } = useAnswer(computer, "conversation.export", {
    ...source,
    preview: true,
  });
  const [tools, setTools] = useState(false);
  const { busy, error, run } = useAction();
  const write = () =>
    run(async () => {
      const { path } = await computer.link.call("conversation.export", { ...source, tools });
      openSheet(<Written computer={computer} path={path ?? ""} />);
    });
  return (
    <Sheet title={`Export ${subject.title}`}>
      <p>This writes a Markdown file on {computer.name}. Nothing is uploaded.</p>
      {contents ? (
        <>
          <Contents contents={contents} tools={tools} />
          {contents.tool_characters > 0 && (
            <div class="panel">
              <Switch label="Include tool output and file contents" on={tools} onToggle={setTools} />
            </div>
          )}
          {tools && <Callout tone="warning">They can hold secrets. Read the file before you share it.</Callout>}
          <Failure error={error} />
          <button
            type="button"
            class="button primary wide"
            aria-busy={busy}
            disabled={!computer.online.value}
            onClick={write}
          >
            {busy && <span class="spinner" />}
            Export
          </button>
        </>
      ) : (
        <Waiting computer={computer} error={countError}>
          Looking at what is inside…
        </Waiting>
      )}
    </Sheet>
  );
}

function Contents({ contents, tools }: { contents: Export; tools: boolean }) {
  const { messages, tool_calls, file_changes, tool_characters, images } = contents;
  const toolDetail = `${count(file_changes, "file change")}, ${roughly(tool_characters)} characters in all`;
  return (
    <ul class="panel" aria-label="What is inside">
      <Item what={count(messages, "message")} included />
      {tool_characters > 0 && <Item what={count(tool_calls, "tool call")} detail={toolDetail} included={tools} />}
      {images > 0 && <Item what={count(images, "image")} included={false} />}
    </ul>
  );
}

function Item({ what, detail, included }: { what: string; detail?: string; included: boolean }) {
  return (
    <li class="line">
      <span>
        {what}
        {detail && <small>{detail}</small>}
      </span>
      <span class={included ? "tag good" : "tag"}>{included ? "Included" : "Left out"}</span>
    </li>
  );
}

function Written({ computer, path }: { computer: Computer; path: string }) {
  return (
    <Sheet title="Exported">
      <p>The file is on {computer.name}, and nowhere else.</p>
      <CodeBlock language="path" text={computer.shortPath(path)} wraps />
      <button type="button" class="button primary wide" onClick={closeSheet}>
        Done
      </button>
    </Sheet>
  );
}
