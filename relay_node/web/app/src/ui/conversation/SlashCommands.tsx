import { useAnswer } from "../../state/answers";
import type { Computer } from "../../state/computer";

interface Props {
  computer: Computer;
  agent: string;
  text: string;
  onChoose(text: string): void;
}

/** The harness's own commands, offered while the message is a slash and the start of a word. */
export function SlashCommands({ computer, agent, text, onChoose }: Props) {
  const typed = /^\/(\S*)$/.exec(text)?.[1]?.toLowerCase();
  // Asking wakes a sleeping agent, so it waits for the slash.
  const { result: options } = useAnswer(computer, "agent.options", { agent }, typed !== undefined);
  const commands =
    typed === undefined ? [] : (options?.commands.filter(({ name }) => name.toLowerCase().includes(typed)) ?? []);
  if (commands.length === 0) return null;
  return (
    <ul class="commands" aria-label="Commands">
      {commands.map(({ name, description }) => (
        <li key={name}>
          <button type="button" onClick={() => onChoose(`/${name} `)}>
            <strong>/{name}</strong>
            <small>{description}</small>
          </button>
        </li>
      ))}
    </ul>
  );
}
