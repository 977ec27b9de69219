// Rules for text that a model, or anything that it read, may have written.

/** Returns the address if it is an absolute web or mail address. A relative one could be a pairing link. */
export function safeAddress(address: string): string | undefined {
  try {
    const url = new URL(address);
    const allowed = ["https:", "http:", "mailto:"].includes(url.protocol) && !url.hash.startsWith("#pair=");
    return allowed ? url.href : undefined;
  } catch {
    return undefined;
  }
}

/** Spells out characters that are invisible or reorder their neighbours, so that a command reads as it will run. */
export function revealed(text: string): string {
  return text.replace(/(?![\n\t])[\p{Cc}\p{Cf}\u2028\u2029]/gu, (character) => {
    const code = character.codePointAt(0) ?? 0;
    return `⟨U+${code.toString(16).toUpperCase().padStart(4, "0")}⟩`;
  });
}
