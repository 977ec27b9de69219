import { expect, test } from "vitest";
import { parseLink, socketUrl } from "./links";

const key = "A".repeat(43);
const token = "t".repeat(22);

test("a link survives brackets and a terminal's line breaks", () => {
  const link = parseLink(` <https://Relay.Example:8443/x/#pair=${key}\n.${token}> `);
  expect(link).toEqual({ relay: "https://relay.example:8443/x", key, token });
  expect(link && socketUrl(link)).toBe(`wss://relay.example:8443/x/v1/connect/${key}`);
});

test.each([
  `https://relay.example/#pair=${key}.short`,
  `https://relay.example/#pair=${"B".repeat(43)}.${token}`,
  `https://trusted.example@relay.example/#pair=${key}.${token}`,
  `javascript:x#pair=${key}.${token}`,
  `https://[/#pair=${key}.${token}`,
])("%s is refused", (text) => {
  expect(parseLink(text)).toBeUndefined();
});
