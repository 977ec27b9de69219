import { GitFork, Split, Undo2 } from "lucide-preact";
import type { Message } from "../../protocol";
import { openSheet } from "../../state/navigation";
import type { Thread } from "../../state/thread";
import * as later from "../later";
import { Menu, type MenuItem } from "../parts/Menu";
import { Quote } from "../parts/Quote";
import { Sheet } from "../parts/Sheet";

/** The ways to go on from one of the person's own messages. */
export function MessageSheet({ thread: { computer, id, branch }, message }: { thread: Thread; message: Message }) {
  const subject = computer.subject(id);
  const agent = subject?.agent;
  const point = { computer, branch, before: message };
  const items: MenuItem[] = [
    {
      icon: GitFork,
      label: "Fork from here",
      run: () => openSheet(<later.ForkSheet source={subject ?? id} {...point} />),
    },
  ];
  if (subject && computer.owned.value)
    items.push({
      icon: Split,
      label: "Try several ways from here",
      run: () => openSheet(<later.FanoutSheet source={subject} {...point} />),
    });
  if (agent && agent.state !== "attached" && computer.owned.value)
    items.push({
      icon: Undo2,
      label: "Rewind to here",
      run: () => openSheet(<later.RewindSheet agent={agent} {...point} />),
    });
  return (
    <Sheet title="From this message">
      <Quote text={message.text} />
      {message.forkable ? (
        <Menu items={items} />
      ) : (
        <p>A fork or a rewind cannot start at this message. Pick one that began a turn and is not a command.</p>
      )}
    </Sheet>
  );
}
