import { GitFork } from "lucide-preact";
import { useEffect, useLayoutEffect, useRef } from "preact/hooks";
import type { FleetRoute } from "../logic/routes";
import { computers, computerWith } from "../state/computers";
import { wide } from "../state/device";
import { offeredLink, route, sheet } from "../state/navigation";
import { ConversationScreen } from "./conversation/ConversationScreen";
import * as later from "./later";
import { AddComputer } from "./pairing/AddComputer";
import { Hero } from "./pairing/Hero";
import { Pairing } from "./pairing/Pairing";
import { Empty } from "./parts/Empty";
import { LinkStatus } from "./parts/Status";
import { Toasts } from "./parts/Toasts";
import { TopBar } from "./parts/TopBar";
import { UnknownComputer } from "./parts/UnknownComputer";
import { Roster } from "./roster/Roster";
import { Unpaired } from "./roster/Unpaired";

export function App() {
  return (
    <>
      <Screens />
      {sheet.value}
      <Toasts />
    </>
  );
}

function Screens() {
  const link = offeredLink.value;
  if (link)
    return (
      <main class="pane">
        <Pairing key={location.hash} link={link} />
      </main>
    );
  if (computers.value.length === 0)
    return (
      <main class="pane">
        <AddComputer first />
      </main>
    );
  return <Panes />;
}

/** On a phone the roster stays beneath the open screen, so that it keeps its place, its search and its focus. */
function Panes() {
  const alone = !wide.value && route.value.screen === "roster";
  const opener = useRef<HTMLElement | null>(null);
  useLayoutEffect(() => {
    if (alone) opener.current?.focus({ preventScroll: true });
  }, [alone]);
  // Once this is drawn, so that a sheet opens at once, and also after the connection has gone.
  useEffect(() => void later.loadLater().catch(() => {}), []);
  return (
    <>
      <section
        class="pane sidebar"
        aria-label="Roster"
        role={alone ? "main" : undefined}
        inert={!alone && !wide.value}
        onFocusIn={({ target }) => {
          opener.current = (target as Element).closest("a, button");
        }}
      >
        <Roster />
      </section>
      {!alone && (
        <main class="pane detail">
          <Detail />
        </main>
      )}
    </>
  );
}

function Detail() {
  const current = route.value;
  const computer = "computer" in current ? computerWith(current.computer) : undefined;
  if (computer?.shutOut.value)
    return (
      <>
        <TopBar title={computer.name} subtitle={<LinkStatus computer={computer} />} />
        <Hero>
          <Unpaired computer={computer} />
        </Hero>
      </>
    );
  switch (current.screen) {
    case "conversation":
      return <ConversationScreen key={current.computer} route={current} />;
    case "compare":
      return <later.CompareScreen key={`${current.computer}/${current.source}`} route={current} />;
    case "changes":
      return <later.ReviewScreen key={current.computer} route={current} />;
    case "feed":
    case "lint":
      return <FleetScreen key={current.computer} route={current} />;
    case "settings":
      return <later.Settings />;
    case "add":
      return <AddComputer />;
    case "roster":
      return (
        <Empty icon={GitFork} title="Pick a conversation">
          Read it, keep talking, or fork it.
        </Empty>
      );
  }
}

function FleetScreen({ route: { screen, computer: key } }: { route: FleetRoute }) {
  const computer = computerWith(key);
  if (!computer) return <UnknownComputer title="Feed" />;
  return screen === "feed" ? <later.FeedScreen computer={computer} /> : <later.LintScreen computer={computer} />;
}
