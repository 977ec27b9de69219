const SHOWN_CHARACTERS = 400;

/** The start of a message, to show which one is meant. */
export function Quote({ text }: { text: string }) {
  return (
    <blockquote class="quote">
      <p dir="auto">{text.slice(0, SHOWN_CHARACTERS) || "A message without text"}</p>
    </blockquote>
  );
}
