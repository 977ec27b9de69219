// What a file is, by its first bytes and never by its name.

/** Not SVG, which can hold scripts and load from elsewhere. It is shown as text, like HTML. */
const PICTURES: [RegExp, string][] = [
  [/^\x89PNG\r\n/, "image/png"],
  [/^\xff\xd8\xff/, "image/jpeg"],
  [/^GIF8[79]a/, "image/gif"],
  [/^RIFF.{4}WEBP/s, "image/webp"],
  [/^.{4}ftypavif/s, "image/avif"],
];

export function pictureType(start: Uint8Array): string | undefined {
  const head = String.fromCharCode(...start.subarray(0, 16));
  return PICTURES.find(([sign]) => sign.test(head))?.[1];
}

/** Undefined if it is not text. Unless it is `whole`, a character that was cut in two is left out. */
export function textOf(pieces: Uint8Array[], whole: boolean): string | undefined {
  const [first = new Uint8Array()] = pieces;
  const encoding = { "255,254": "utf-16le", "254,255": "utf-16be" }[first.subarray(0, 2).join()];
  if (!encoding && first.subarray(0, 8000).includes(0)) return undefined;
  const decoder = new TextDecoder(encoding);
  const text = pieces.map((piece) => decoder.decode(piece, { stream: true })).join("");
  return (whole ? text + decoder.decode() : text).replaceAll("\r\n", "\n");
}

export function bytes(size: number): string {
  if (size < 1000) return `${size} B`;
  return size < 1e6 ? `${Math.round(size / 1000)} kB` : `${Math.round(size / 1e6)} MB`;
}
