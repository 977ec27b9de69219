import { X } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { harnessesOf } from "../../logic/problems";
import type { Way } from "../../logic/ways";
import { harnessLabel } from "../../logic/words";
import type { Computer } from "../../state/computer";
import { computers, computerWith } from "../../state/computers";
import { IconButton } from "../parts/IconButton";
import { Select } from "../parts/Select";
import { asSource, EffortSelect, effortsAmong, ModelSelect, useModels } from "../sheets/ModelField";
import { FarFolder } from "../travel/useFar";
import { QuotaLines } from "../usage/QuotaLines";

interface Props {
  number: number;
  /** Left out where one task goes to all. */
  task?: string;
  onTask(task: string): void;
  onRemove?(): void;
  children: ComponentChildren;
}

export function WayFields({ number, task, onTask, onRemove, children }: Props) {
  return (
    <fieldset class="field way">
      <legend>Way {number}</legend>
      {onRemove && <IconButton icon={X} label={`Remove way ${number}`} onClick={onRemove} />}
      {task !== undefined && (
        <textarea
          rows={2}
          required
          aria-label={`Task ${number}`}
          value={task}
          placeholder="What should this one try?"
          onInput={(event) => onTask(event.currentTarget.value)}
        />
      )}
      {children}
    </fieldset>
  );
}

interface RunnerProps {
  computer: Computer;
  source: { id: string; cli: string };
  number: number;
  way: Way;
  onChange(way: Way): void;
}

/** A way's harness, computer, model and effort. A choice with one option is left out. */
export function RunnerFields({ computer, source, number, way, onChange }: RunnerProps) {
  const on = (way.computer && computerWith(way.computer)) || computer;
  const cli = way.cli || source.cli;
  const harnesses = harnessesOf(on.description.value);
  const able = (each: Computer) => each.commandable.value && harnessesOf(each.description.value).length > 0;
  const places = computers.value.filter((each) => each === on || able(each));
  const { models, standIn } = useModels(on, cli, true);
  const known = models?.filter(({ id }) => !way.model || id === way.model).flatMap(({ efforts }) => efforts ?? []);
  const efforts = effortsAmong(known, way.effort);
  const choose = (harness: string, place: Computer) => {
    const there = harnessesOf(place.description.value);
    const chosen = there.includes(harness) ? harness : (there[0] ?? harness);
    onChange({
      task: way.task,
      cli: chosen === source.cli ? undefined : chosen,
      computer: place === computer ? undefined : place.key,
      cwd: place === on ? way.cwd : undefined,
    });
  };
  return (
    <div class="runner">
      {harnesses.length > 1 && (
        <Select
          label="Harness"
          number={number}
          options={harnesses.map((value) => ({ value, label: harnessLabel(value) }))}
          value={cli}
          onChoose={(harness) => choose(harness, on)}
        />
      )}
      {places.length > 1 && (
        <Select
          label="Computer"
          number={number}
          options={places.map(({ key, name }) => ({ value: key, label: name }))}
          value={on.key}
          onChoose={(key) => choose(cli, computerWith(key) ?? computer)}
        />
      )}
      {models && (
        <ModelSelect
          number={number}
          models={models}
          usual={way.cli ? "Its default" : asSource()}
          value={way.model}
          onChoose={(model) => onChange({ ...way, model, effort: null })}
        />
      )}
      <EffortSelect
        number={number}
        efforts={efforts}
        value={way.effort}
        onChoose={(effort) => onChange({ ...way, effort })}
      />
      <QuotaLines computer={on} harnesses={number === 1 ? harnesses : [cli]} />
      {standIn}
      {on !== computer && (
        <div class="runs-in">
          <FarFolder
            key={on.key}
            from={computer}
            to={on}
            params={{ fork_from: source.id, fork_into: way.cli, cwd: way.cwd }}
            onChoose={(cwd) => onChange({ ...way, cwd })}
          />
        </div>
      )}
    </div>
  );
}
