import { Laptop } from "lucide-preact";
import { Empty } from "./Empty";
import { TopBar } from "./TopBar";

/** Where an address names a computer that this device does not have. */
export function UnknownComputer({ title }: { title: string }) {
  return (
    <>
      <TopBar title={title} />
      <Empty icon={Laptop} title="Unknown computer">
        This device is not paired with it.
      </Empty>
    </>
  );
}
