import { type ComponentChildren, createContext } from "preact";
import { useContext } from "preact/hooks";
import { type Place, placeIn } from "../../logic/paths";

/** Where paths lead. Without it they stay text, as for a viewer. */
export const Folder = createContext<{ path: string; open(place: Place): void } | undefined>(undefined);

interface Props {
  words: string;
  /** Whether they are known to be meant as an address. */
  isTarget?: boolean;
  children: ComponentChildren;
}

/** It opens the file that `words` name, if they do. */
export function FileLink({ words, isTarget, children }: Props) {
  const folder = useContext(Folder);
  const meant = folder && placeIn(words, folder.path, isTarget);
  if (!meant) return <>{children}</>;
  return (
    <button type="button" class="file-link" onClick={() => folder.open(meant)}>
      {children}
    </button>
  );
}
