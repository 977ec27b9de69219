import { useState } from "preact/hooks";
import { changesOf } from "../../logic/changes";
import { freeName } from "../../logic/names";
import { called, projectFolder } from "../../logic/subjects";
import type { Level } from "../../protocol";
import type { Member } from "../../state/members";
import { ProblemCallout } from "../parts/Callout";
import { Choices } from "../parts/Choices";
import { submitting } from "../parts/Field";
import { Sheet } from "../parts/Sheet";
import { Switch } from "../parts/Switch";
import { LevelChoices } from "../sheets/LevelChoices";
import { ClassField, FolderField, HarnessField } from "../sheets/ProfileFields";
import { Confirm, NameField } from "../sheets/SpawnFields";
import { useSpawn } from "../sheets/useSpawn";

interface Clone {
  name: string;
  cli: string;
  agent_class: string;
  cwd: string;
  clone_mode: "fresh" | "profile";
  permissions: Level;
  worktree: boolean;
  start: boolean;
}

const MODES = { fresh: "Its settings, with no memory.", profile: "Also its own instructions and skills." };

export function CustomCloneSheet({ computer, agent }: Member) {
  const spawning = useSpawn(computer);
  const [chosen, setChosen] = useState<Partial<Clone>>({});
  const choose = (choice: Partial<Clone>) => setChosen({ ...chosen, ...choice });
  // Another class comes before the source, so the form shows that class's settings.
  const other = computer.fleet.classes.value?.find(
    ({ name }) => name === chosen.agent_class && name !== agent.agent_class,
  );
  const standing: Clone = {
    name: "",
    cli: other?.cli ?? agent.cli,
    agent_class: agent.agent_class ?? "",
    cwd: computer.shortPath(other?.cwd ?? projectFolder(agent)),
    clone_mode: "fresh",
    permissions: other?.permissions ?? agent.permissions,
    worktree: other?.worktree ?? Boolean(agent.worktree),
    start: true,
  };
  const shown = { ...standing, ...chosen };
  const clone = () => spawning.start({ clone: agent.id, ...changesOf({ ...chosen, cwd: shown.cwd.trim() }, standing) });
  const taken = computer.agents.value.map(({ name }) => name);

  return (
    <Sheet title={`Clone ${called(agent)}`}>
      {spawning.obstacle ? (
        <ProblemCallout problem={spawning.obstacle} />
      ) : (
        <form onSubmit={submitting(clone)}>
          <NameField
            value={shown.name}
            placeholder={freeName(`${agent.name}-copy`, taken)}
            onInput={(name) => choose({ name })}
          />
          <div>
            <Choices
              legend="Mode"
              segmented
              options={[
                { value: "fresh", label: "Fresh" },
                { value: "profile", label: "Profile" },
              ]}
              chosen={[shown.clone_mode]}
              onChoose={(clone_mode) => choose({ clone_mode })}
            />
            <p class="hint">{MODES[shown.clone_mode]}</p>
          </div>
          <ClassField
            computer={computer}
            value={shown.agent_class}
            onChange={(agent_class) => choose({ agent_class })}
          />
          <div>
            <HarnessField computer={computer} value={shown.cli} onChange={(cli) => choose({ cli })} />
            {shown.cli !== agent.cli && <p class="hint">Only the settings that both support carry over.</p>}
          </div>
          <FolderField computer={computer} value={shown.cwd} onChange={(cwd) => choose({ cwd })} />
          <LevelChoices
            computer={computer}
            cli={shown.cli}
            level={shown.permissions}
            onChoose={(permissions) => choose({ permissions })}
          />
          <div class="panel">
            <Switch
              label="Give it its own copy of the files"
              hint="A git worktree, made from the folder."
              on={shown.worktree}
              onToggle={(worktree) => choose({ worktree })}
            />
            <Switch
              label="Start it now"
              hint="Otherwise it is made paused."
              on={shown.start}
              onToggle={(start) => choose({ start })}
            />
          </div>
          <Confirm computer={computer} label="Clone" spawning={spawning} />
        </form>
      )}
    </Sheet>
  );
}
