import { GitCompareArrows } from "lucide-preact";
import type { CompareRoute } from "../../logic/routes";
import { isolatedForksOf } from "../../logic/subjects";
import { count, duration, roughly } from "../../logic/words";
import type { Comparison } from "../../protocol";
import { useComparisons } from "../../state/comparisons";
import type { Computer } from "../../state/computer";
import { computerWith } from "../../state/computers";
import { Empty } from "../parts/Empty";
import { Failure } from "../parts/Failure";
import { LinkStatus, StateLabel } from "../parts/Status";
import { TopBar } from "../parts/TopBar";
import { UnknownComputer } from "../parts/UnknownComputer";
import { useAction } from "../parts/useAction";
import { Waiting } from "../parts/Waiting";
import { LineCounts } from "../text/Diff";
import { AttemptCard } from "./AttemptCard";
import { CheckTag, worstOf } from "./Checks";

export function CompareScreen({ route }: { route: CompareRoute }) {
  const computer = computerWith(route.computer);
  return computer ? <Compare computer={computer} source={route.source} /> : <UnknownComputer title="Compare" />;
}

function Compare({ computer, source }: { computer: Computer; source: string }) {
  const forks = isolatedForksOf(source, computer.agents.value);
  const { comparisons, error, reload } = useComparisons(computer, forks);
  const checking = useAction();
  const check = () =>
    checking.run(() =>
      Promise.all(forks.map(({ id }) => computer.link.call("worktree.check", { agent: id }).finally(reload))),
    );
  const subtitle = computer.online.value ? (
    <span>
      {forks.some(({ id }) => id === source) ? "Worktree" : "Forks"} of{" "}
      {forks[0]?.forked_from?.name ?? computer.subject(source)?.title}
    </span>
  ) : (
    <LinkStatus computer={computer} />
  );
  return (
    <>
      <TopBar title="Compare" subtitle={subtitle}>
        {forks.length > 0 && (
          <button type="button" class="button tinted" aria-busy={checking.busy} onClick={check}>
            {checking.busy && <span class="spinner" />}
            Run checks
          </button>
        )}
      </TopBar>
      {forks.length === 0 ? (
        <Empty icon={GitCompareArrows} title="No isolated forks are left">
          Those that were removed can be recovered in Settings.
        </Empty>
      ) : (
        <div class="scroller grouped">
          <div class="compare">
            <Failure error={checking.error} />
            {comparisons ? (
              <>
                <Overview comparisons={comparisons} />
                <div class="attempts">
                  {comparisons.map((each) => (
                    <AttemptCard
                      key={each.agent.id}
                      computer={computer}
                      attempt={each}
                      others={forks.filter(({ id }) => id !== each.agent.id)}
                      onChanged={reload}
                    />
                  ))}
                </div>
              </>
            ) : (
              <Waiting computer={computer} error={error}>
                Comparing…
              </Waiting>
            )}
          </div>
        </div>
      )}
    </>
  );
}

function Overview({ comparisons }: { comparisons: Comparison[] }) {
  const total = (kind: "input" | "cached" | "output") =>
    roughly(comparisons.reduce((sum, { usage }) => sum + (usage[kind] ?? 0), 0));
  return (
    <div class="card overview">
      <table>
        <thead>
          <tr>
            <th scope="col">Fork</th>
            <th scope="col">Changes</th>
            <th scope="col">Tokens</th>
            <th scope="col">Checks</th>
          </tr>
        </thead>
        <tbody>
          {comparisons.map(({ agent, added, removed, file_count, usage, seconds, checks }) => (
            <tr key={agent.id}>
              <th scope="row">
                {agent.name}
                <StateLabel state={agent.state} />
              </th>
              <td>
                <LineCounts added={added} removed={removed} />
                <small>{count(file_count, "file")}</small>
              </td>
              <td>
                {roughly((usage.input ?? 0) + (usage.output ?? 0))}
                <small>{duration(seconds)}</small>
              </td>
              <td>
                <CheckTag check={worstOf(checks)} />
              </td>
            </tr>
          ))}
        </tbody>
      </table>
      <p class="hint">
        In all, {total("input")} tokens read ({total("cached")} from the cache) and {total("output")} written.
      </p>
    </div>
  );
}
