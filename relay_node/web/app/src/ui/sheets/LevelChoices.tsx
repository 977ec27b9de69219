import { harnessLabel, isAbove, LEVELS } from "../../logic/words";
import type { Level } from "../../protocol";
import type { Computer } from "../../state/computer";
import { Choices } from "../parts/Choices";

interface Props {
  computer: Computer;
  cli: string | undefined;
  level: Level | undefined;
  /** What holds unless one is chosen. */
  inherited?: Level | null;
  /** Whether it gets a worktree, which `full` would let it leave. */
  isolated?: boolean;
  onChoose(level: Level): void;
}

export const levelOptions = ({ ceiling }: Computer) =>
  LEVELS.map(({ level, label }) => ({ value: level, label, disabled: isAbove(level, ceiling) }));

export function LevelChoices({ computer, cli, level: chosen, inherited, isolated, onChoose }: Props) {
  if (cli && computer.lacks(cli, "levels"))
    return <p class="hint">{harnessLabel(cli)} runs its own tools, so it always has full permissions.</p>;
  const level = chosen ?? (isolated && inherited === "full" ? "edit" : inherited);
  const options = levelOptions(computer);
  const barred = options.filter(({ disabled }) => disabled).map(({ label }) => label);
  return (
    <div>
      <Choices legend="Permissions" segmented options={options} chosen={[level]} onChoose={onChoose} />
      <p class="hint">
        {!chosen && level && level === inherited && "Inherited from the source. "}
        {LEVELS.find((each) => each.level === level)?.meaning ?? "The same as the source's, unless you choose."}{" "}
        {barred.length > 0 &&
          `${barred.join(", ")} ${barred.length > 1 ? "are" : "is"} above the ceiling set on ${computer.name}.`}
      </p>
    </div>
  );
}
