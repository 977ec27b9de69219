import type { ComponentChildren } from "preact";
import type { Computer } from "../../state/computer";
import { IdentityNotice } from "../conversation/SpecialistNotices";
import { Sheet } from "../parts/Sheet";
import { CodeBlock } from "../text/CodeBlock";

/** Who an agent or a terminal's conversation is, what it took over, and who works under its name. */
export function IdentitySheet({ computer, id }: { computer: Computer; id: string }) {
  const { title, identity, subagents = [], agent } = computer.subject(id) ?? {};
  const specialty = agent?.specialty;
  const folder = (label: string, path?: string | null) =>
    path && (
      <Fact label={label}>
        <p class="folder">{computer.shortPath(path)}</p>
      </Fact>
    );
  return (
    <Sheet title={title ?? "Identity"}>
      {identity && <CodeBlock language="identity" text={identity} wraps />}
      {agent && <IdentityNotice agent={agent} />}
      {specialty && (
        <Fact label={`Took over from ${agent.forked_from ? computer.titleOf(agent.forked_from) : "its source"}`}>
          <p class="verbatim" dir="auto">
            {specialty.role}
          </p>
        </Fact>
      )}
      {folder("Home", agent?.home)}
      {folder("Knowledge shared with its source", specialty?.shared)}
      {specialty?.heads_up && (
        <CodeBlock language="to paste into the source's terminal" text={specialty.heads_up} wraps />
      )}
      {subagents.length > 0 && (
        <Fact label="Sub-agents">
          <ul class="panel">
            {subagents.map((each) => (
              <li class="line" key={each.identity}>
                <span dir="auto">
                  {each.task}
                  <small>{each.identity}</small>
                </span>
                <span class={each.working ? "status working" : "status closed"}>
                  {each.working ? "Working" : "Finished"}
                </span>
              </li>
            ))}
          </ul>
        </Fact>
      )}
    </Sheet>
  );
}

function Fact({ label, children }: { label: string; children: ComponentChildren }) {
  return (
    <div class="field">
      <span>{label}</span>
      {children}
    </div>
  );
}
