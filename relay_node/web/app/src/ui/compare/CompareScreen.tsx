import { GitCompareArrows } from "lucide-preact";
import { type CompareRoute, compareHash } from "../../logic/routes";
import { forksIn, newestSetOf, setsOf } from "../../logic/sets";
import { called } from "../../logic/subjects";
import { whoRuns } from "../../logic/ways";
import { count, duration, roughly } from "../../logic/words";
import type { Comparison } from "../../protocol";
import { useComparisons } from "../../state/comparisons";
import type { Computer } from "../../state/computer";
import { computerWith, everyAgent } from "../../state/computers";
import { whereTheyAre } from "../../state/members";
import { go } from "../../state/navigation";
import { SharedRequests } from "../fanout/SharedRequests";
import { Chips } from "../parts/Chips";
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
import { MovedFolder } from "./MovedFolder";

export function CompareScreen({ route }: { route: CompareRoute }) {
  const computer = computerWith(route.computer);
  if (!computer) return <UnknownComputer title="Compare" />;
  const { source, set = newestSetOf(source, everyAgent()) ?? source } = route;
  return <Compare key={set} computer={computer} source={source} set={set} />;
}

function Compare({ computer, source, set }: { computer: Computer; source: string; set: string }) {
  const forks = forksIn(set, source, everyAgent()).toSorted((one, other) => one.created_at - other.created_at);
  const members = whereTheyAre(forks);
  const sets = setsOf(source, everyAgent());
  const { comparisons, awaited, reload } = useComparisons(members);
  const stranded = comparisons.find(({ missing }) => missing);
  const checking = useAction();
  const check = () =>
    checking.run(() =>
      Promise.all(
        members.map(({ computer, agent }) => computer.link.call("worktree.check", { agent: agent.id }).finally(reload)),
      ),
    );
  const subtitle = computer.online.value ? (
    <span>
      {forks.some(({ id }) => id === source) ? "Worktree" : "Forks"} of{" "}
      {computer.subject(source)?.title ?? (forks[0]?.forked_from && computer.titleOf(forks[0].forked_from))}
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
      {set !== source && sets.size > (sets.has(set) ? 1 : 0) && (
        <div class="sets">
          <Chips
            label="Sets of forks"
            values={[...sets.keys()]}
            chosen={set}
            show={(each) => sets.get(each) ?? each}
            onChoose={(each) => go(compareHash(computer.key, source, each))}
          />
        </div>
      )}
      {forks.length === 0 ? (
        <Empty
          icon={GitCompareArrows}
          title={sets.size > 0 ? "None of these forks is left" : "No isolated forks are left"}
        >
          In Settings, those that were removed can be recovered, and their merges undone.
        </Empty>
      ) : (
        <div class="scroller grouped">
          <div class="compare">
            <Failure error={checking.error} />
            <SharedRequests fanout={set} />
            {stranded?.missing && (
              <MovedFolder
                key={stranded.missing.folder}
                computer={stranded.computer}
                agent={stranded.agent.id}
                missing={stranded.missing}
                onFound={reload}
              />
            )}
            {awaited.map((each) => (
              <Waiting key={each.computer.key} {...each}>
                Comparing…
              </Waiting>
            ))}
            {comparisons.length > 0 && (
              <>
                <Overview comparisons={comparisons} />
                <div class="attempts">
                  {comparisons.map((each) => (
                    <AttemptCard
                      key={each.agent.id}
                      computer={each.computer}
                      attempt={each}
                      runBy={whoRuns(each.agent, forks, true)}
                      onChanged={reload}
                    />
                  ))}
                </div>
              </>
            )}
          </div>
        </div>
      )}
    </>
  );
}

function Overview({ comparisons }: { comparisons: Comparison[] }) {
  const forks = comparisons.map(({ agent }) => agent);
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
          {comparisons.map(({ agent, added, removed, file_count, usage, seconds, checks, problem, missing }) => (
            <tr key={agent.id}>
              <th scope="row">
                {called(agent)}
                {whoRuns(agent, forks) && <small class="run-by">{whoRuns(agent, forks)}</small>}
                <StateLabel state={agent.state} />
              </th>
              <td>
                {file_count === 0 && (problem || missing) ? (
                  "Unknown"
                ) : (
                  <>
                    <LineCounts added={added} removed={removed} />
                    <small>{count(file_count, "file")}</small>
                  </>
                )}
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
