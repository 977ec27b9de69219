import { revealed } from "../../logic/untrusted";
import type { Piece } from "./colours";
import "./colours.css";

export function Pieces({ pieces }: { pieces: Piece[] }) {
  return (
    <>
      {pieces.map(({ text, kind, marked }, position) => {
        const [shown, Tag] = [revealed(text), marked ? "mark" : "span"] as const;
        if (!kind && !marked) return shown;
        return (
          <Tag key={position} class={kind && `is-${kind}`}>
            {shown}
          </Tag>
        );
      })}
    </>
  );
}
