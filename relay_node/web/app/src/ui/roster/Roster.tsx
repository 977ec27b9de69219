import { Plus, Search } from "lucide-preact";
import { useState } from "preact/hooks";
import { computers } from "../../state/computers";
import { openSheet } from "../../state/navigation";
import { selecting } from "../../state/selection";
import * as later from "../later";
import { VERBATIM } from "../parts/Field";
import { IconButton } from "../parts/IconButton";
import { Absent } from "./Absent";
import { ComputerSection } from "./ComputerSection";
import { NeedsYou } from "./NeedsYou";
import { RosterHead } from "./RosterHead";
import { SelectionBar } from "./SelectionBar";

export function Roster() {
  const [search, setSearch] = useState("");
  return (
    <>
      <RosterHead />
      <Absent />
      <div class="scroller roster">
        {!search && <NeedsYou />}
        {computers.value.map((computer) => (
          <ComputerSection key={computer.key} computer={computer} search={search.trim()} />
        ))}
      </div>
      {selecting.value ? (
        <SelectionBar />
      ) : (
        <div class="roster-foot">
          <label class="search">
            <Search size={18} />
            <input
              type="search"
              aria-label="Search"
              placeholder="Search"
              maxLength={1000}
              value={search}
              onInput={(event) => setSearch(event.currentTarget.value)}
              {...VERBATIM}
            />
          </label>
          <IconButton icon={Plus} label="New agent" look="primary" onClick={() => openSheet(<later.NewAgentSheet />)} />
        </div>
      )}
    </>
  );
}
