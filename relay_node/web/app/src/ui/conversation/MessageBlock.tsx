import { Component, createRef } from "preact";
import type { Block } from "../../logic/timeline";
import type { TurnChanges } from "../../protocol";
import type { Thread } from "../../state/thread";
import * as later from "../later";
import { MessageView } from "./MessageView";

interface Props {
  thread: Thread;
  block: Block;
  /** What the conversation was forked from. */
  source?: string;
  turnEnds: Map<string, TurnChanges>;
}

/** A run of messages that is redrawn only if one of them changes, and that the browser skips while it is out of view. */
export class MessageBlock extends Component<Props> {
  private readonly element = createRef<HTMLDivElement>();

  override shouldComponentUpdate({ block, turnEnds }: Props): boolean {
    const { messages, inherited } = this.props.block;
    return (
      block.inherited !== inherited ||
      block.messages.length !== messages.length ||
      block.messages.some((message, index) => message !== messages[index]) ||
      block.messages.some(({ id }) => turnEnds.get(id)?.id !== this.props.turnEnds.get(id)?.id)
    );
  }

  override componentDidMount(): void {
    // Only after it has been laid out once, so that the browser knows its true height and nothing jumps.
    requestAnimationFrame(() => requestAnimationFrame(() => this.element.current?.classList.add("measured")));
  }

  override render({ thread, block, source, turnEnds }: Props) {
    return (
      <div class="block" ref={this.element}>
        {block.messages.map((message, index) => (
          <div key={message.id} data-message={message.id} class={index < block.inherited ? "entry inherited" : "entry"}>
            <MessageView thread={thread} message={message} inherited={index < block.inherited} source={source} />
            {turnEnds.has(message.id) && (
              <later.TurnLine thread={thread} turn={turnEnds.get(message.id) as TurnChanges} />
            )}
          </div>
        ))}
      </div>
    );
  }
}
