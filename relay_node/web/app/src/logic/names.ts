// The node's rule for names, so that a sheet can suggest one and point out a bad one before anything is sent.

export const isAgentName = (name: string): boolean => /^[\p{L}\p{N}][\p{L}\p{M}\p{N}._-]{0,63}$/u.test(name);

export function nameFrom(text: string): string {
  const words =
    text
      .normalize("NFC")
      .toLowerCase()
      .match(/[\p{L}\p{N}][\p{L}\p{M}\p{N}._-]*/gu) ?? [];
  return [...words.slice(0, 4).join("-")]
    .slice(0, 40)
    .join("")
    .replace(/[._-]+$/, "");
}

export function freeName(stem: string, taken: string[]): string {
  const folded = new Set(taken.map((name) => name.toLowerCase()));
  let name = stem;
  for (let number = 2; folded.has(name.toLowerCase()); number++) name = `${stem}-${number}`;
  return name;
}
