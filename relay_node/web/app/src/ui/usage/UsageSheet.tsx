import { useEffect, useRef, useState } from "preact/hooks";
import { percentLeft, windowWords } from "../../logic/quota";
import { harnessLabel, moment, roughly } from "../../logic/words";
import type { Quota, Usage, UsageReport, UsageShare } from "../../protocol";
import { useAnswer } from "../../state/answers";
import type { Computer } from "../../state/computer";
import { Choices } from "../parts/Choices";
import { Meter } from "../parts/Meter";
import { Sheet } from "../parts/Sheet";
import { Waiting } from "../parts/Waiting";
import { IndexNote } from "../search/Hits";
import { useQuotas } from "./QuotaLines";
import "./usage.css";

const PERIODS = [
  { value: "1", label: "Today" },
  { value: "7", label: "7 days" },
  { value: "30", label: "30 days" },
];
const VIEWS = [
  { value: "days" as const, label: "Day" },
  { value: "agents" as const, label: "Agent" },
  { value: "harnesses" as const, label: "Harness" },
  { value: "models" as const, label: "Model" },
];
const READING_PAUSE_MS = 1_500;

export function UsageSheet({ computer }: { computer: Computer }) {
  const [days, setDays] = useState("7");
  const [view, setView] = useState<(typeof VIEWS)[number]["value"]>("days");
  const { result, error, askAgain } = useAnswer(computer, "usage.get", { days: Number(days), wait: 1 });
  const last = useRef<UsageReport | undefined>(undefined);
  last.current = result ?? last.current;
  const report = last.current;
  useEffect(() => {
    if (!result || result.index.problem || result.index.done === result.index.total) return undefined;
    const timer = setTimeout(askAgain, READING_PAUSE_MS);
    return () => clearTimeout(timer);
  }, [result]);
  return (
    <Sheet title={`Usage on ${computer.name}`}>
      {useQuotas(computer, 0).map((quota) => (
        <Limits key={quota.cli} quota={quota} />
      ))}
      <Choices legend="Tokens spent" segmented options={PERIODS} chosen={[days]} onChoose={setDays} />
      <Choices legend="By" segmented options={VIEWS} chosen={[view]} onChoose={(each) => setView(each)} />
      {report && !error ? (
        <div aria-busy={!result}>
          <IndexNote index={report.index} />
          <Table report={report} shares={report[view]} isDays={view === "days"} />
        </div>
      ) : (
        <Waiting computer={computer} error={error}>
          Counting…
        </Waiting>
      )}
    </Sheet>
  );
}

function Limits({ quota: { cli, windows } }: { quota: Quota }) {
  return (
    <section class="limits" aria-label={`Quota of ${harnessLabel(cli)}`}>
      <h3>
        {harnessLabel(cli)} <small>as of {moment(Math.min(...windows.map(({ at }) => at)))}</small>
      </h3>
      {windows.map((window) => {
        const left = percentLeft(window);
        return (
          <Meter
            key={window.name}
            label={window.name}
            reading={windowWords(window)}
            percent={left || undefined}
            crowded={(left ?? 100) <= 25}
          />
        );
      })}
    </section>
  );
}

function Table({ report, shares, isDays }: { report: UsageReport; shares: UsageShare[]; isDays: boolean }) {
  if (shares.length === 0) return <p class="hint">Nothing was spent in that time.</p>;
  const day = (id: string) =>
    new Date(`${id}T12:00`).toLocaleDateString([], { weekday: "short", month: "short", day: "numeric" });
  return (
    <table class="spending">
      <thead>
        <tr>
          <td />
          <th scope="col">In</th>
          <th scope="col">Of that, cached</th>
          <th scope="col">Out</th>
        </tr>
      </thead>
      <tbody>
        {shares.map(({ id, name, tokens }) => (
          <Row key={id} name={isDays ? day(id) : name} tokens={tokens} />
        ))}
      </tbody>
      <tfoot>
        <Row name="In all" tokens={report.total} />
      </tfoot>
    </table>
  );
}

function Row({ name, tokens: { input = 0, cached = 0, output = 0 } }: { name: string; tokens: Usage }) {
  return (
    <tr>
      <th scope="row" dir="auto">
        {name}
      </th>
      <td>{roughly(input)}</td>
      <td>{roughly(cached)}</td>
      <td>{roughly(output)}</td>
    </tr>
  );
}
