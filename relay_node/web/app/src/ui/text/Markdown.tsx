// Markdown is lexed, and each token becomes an element. No string ever becomes HTML, and nothing is fetched.
import { Lexer, type MarkedToken, type Token, type Tokens } from "marked";
import { Component, type ComponentChildren } from "preact";
import { useMemo } from "preact/hooks";
import { safeAddress } from "../../logic/untrusted";
import { CodeBlock } from "./CodeBlock";
import { FileLink } from "./FileLink";

const MAX_DEPTH = 24;
/** Some text takes quadratic time to lex, so a longer reply is shown as it is. */
const MAX_LENGTH = 100_000;
const DOTTED = /\w[./][a-z]/i;
const ENTITIES: Record<string, string> = { amp: "&", lt: "<", gt: ">", quot: '"', nbsp: "\u00a0", "#39": "'" };

/** In a document, unlike a reply, the end of a line is no break. */
export function Markdown({ text, isDocument = false }: { text: string; isDocument?: boolean }) {
  const tokens = useMemo(() => lex(text, !isDocument), [text]);
  return (
    <div class="markdown" dir="auto">
      {tokens ? (
        tokens.map((token, position) => <TopLevel key={position} token={token} />)
      ) : (
        <p class="verbatim">{text}</p>
      )}
    </div>
  );
}

function lex(text: string, breaks: boolean): Token[] | undefined {
  if (text.length > MAX_LENGTH) return undefined;
  try {
    return Lexer.lex(text, { gfm: true, breaks });
  } catch {
    return undefined; // Nested deeper than the stack.
  }
}

/** While a reply streams, only its last block changes. */
class TopLevel extends Component<{ token: Token }> {
  override shouldComponentUpdate({ token }: { token: Token }): boolean {
    return token.raw !== this.props.token.raw;
  }

  override render(): ComponentChildren {
    const { token } = this.props;
    return token.type === "html" ? <p class="verbatim">{token.raw}</p> : draw(token as MarkedToken, 0);
  }
}

function draw(token: MarkedToken, depth: number, isLinked = false): ComponentChildren {
  if (depth > MAX_DEPTH) return token.raw;
  const inside = (tokens: Token[] = []) =>
    tokens.map((child) => draw(child as MarkedToken, depth + 1, isLinked || token.type === "link"));
  switch (token.type) {
    case "space":
    case "def":
      return null;
    case "text":
      return token.tokens
        ? inside(token.tokens)
        : withPaths(
            token.text.replace(/&(amp|lt|gt|quot|nbsp|#39);/g, (all, name) => ENTITIES[name] ?? all),
            isLinked,
          );
    case "escape":
      return token.text;
    case "paragraph":
      return <p>{inside(token.tokens)}</p>;
    case "heading":
      return <h2 class={token.depth > 2 ? "minor" : undefined}>{inside(token.tokens)}</h2>;
    case "strong":
      return <strong>{inside(token.tokens)}</strong>;
    case "em":
      return <em>{inside(token.tokens)}</em>;
    case "del":
      return <del>{inside(token.tokens)}</del>;
    case "codespan":
      return (
        <FileLink words={isLinked ? "" : token.text}>
          <code>{token.text}</code>
        </FileLink>
      );
    case "code":
      return <CodeBlock language={token.lang?.split(" ")[0]} text={token.text} />;
    case "blockquote":
      return <blockquote>{inside(token.tokens)}</blockquote>;
    case "list":
      return token.ordered ? (
        <ol start={Number(token.start)}>{inside(token.items)}</ol>
      ) : (
        <ul>{inside(token.items)}</ul>
      );
    case "list_item":
      return <li>{inside(token.tokens)}</li>;
    case "checkbox":
      return token.checked ? "☑ " : "☐ ";
    case "link":
      return link(token.href, inside(token.tokens));
    case "image":
      return link(isLinked ? "" : token.href, `Image: ${token.text || token.href}`);
    case "table":
      return table(token, inside);
    case "br":
      return <br />;
    case "hr":
      return <hr />;
    default:
      return token.raw;
  }
}

function withPaths(text: string, isLinked: boolean): ComponentChildren {
  if (isLinked || !DOTTED.test(text)) return text;
  const parts: ComponentChildren[] = [];
  let plain = "";
  for (const word of text.split(/([\s(),;"']|[.:!?](?=[\s)]|$))/)) {
    if (DOTTED.test(word)) parts.push(plain, <FileLink words={word}>{word}</FileLink>);
    plain = DOTTED.test(word) ? "" : plain + word;
  }
  return [...parts, plain];
}

function link(address: string, label: ComponentChildren): ComponentChildren {
  const href = safeAddress(address);
  return href ? (
    <a href={href} title={href} target="_blank" rel="noopener noreferrer">
      {label}
    </a>
  ) : (
    <FileLink words={address.replace(/#(?!L\d).*/, "")} isTarget>
      {label}
    </FileLink>
  );
}

function table({ header, rows }: Tokens.Table, inside: (tokens: Token[]) => ComponentChildren): ComponentChildren {
  const cells = (row: Tokens.TableCell[], Cell: "th" | "td") =>
    row.map(({ align, tokens }, column) => (
      <Cell key={column} style={{ textAlign: align }}>
        {inside(tokens)}
      </Cell>
    ));
  return (
    <div class="table" tabIndex={0}>
      <table>
        <thead>
          <tr>{cells(header, "th")}</tr>
        </thead>
        <tbody>
          {rows.map((row, position) => (
            <tr key={position}>{cells(row, "td")}</tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
