import { expect, test } from "vitest";
import { pictureType, textOf } from "./contents";

const encoded = (text: string) => new TextEncoder().encode(text);

test("text is read as people save it, also across pieces", () => {
  const saved = encoded("\ufeffé\r\nü");
  expect(textOf([saved.subarray(0, 4), saved.subarray(4)], true)).toBe("é\nü");
  expect(textOf([saved.subarray(0, -1)], false)).toBe("é\n");
  expect(textOf([Uint8Array.of(255, 254, 104, 0, 105, 0)], true)).toBe("hi");
  expect(textOf([Uint8Array.of(1, 0, 2)], true)).toBeUndefined();
});

test("only what cannot run is a picture", () => {
  expect(pictureType(Uint8Array.of(0x89, ...encoded("PNG\r\n")))).toBe("image/png");
  expect(pictureType(encoded("<svg onload='alert(1)'/>"))).toBeUndefined();
});
