import { base64 } from "@scure/base";
import type { Image } from "../../protocol";

export const MAX_IMAGES = 8;
/** Eight of these, in base64, still fit in one request. */
const MAX_BYTES = 1_400_000;
const LONGEST_SIDE_PX = 2000;
const SENT_AS_THEY_ARE: Image["media_type"][] = ["image/png", "image/gif", "image/webp"];

/** A small screenshot goes unchanged. A photo is drawn anew, which shrinks it and drops where it was taken. */
export async function readImage(file: File): Promise<Image> {
  const bitmap = await createImageBitmap(file);
  const kept = SENT_AS_THEY_ARE.find((type) => type === file.type && file.size <= MAX_BYTES);
  const blob = kept ? file : await asJpeg(bitmap, LONGEST_SIDE_PX);
  bitmap.close();
  return { media_type: kept ?? "image/jpeg", data: base64.encode(new Uint8Array(await blob.arrayBuffer())) };
}

async function asJpeg(bitmap: ImageBitmap, longestSide: number): Promise<Blob> {
  const scale = Math.min(1, longestSide / Math.max(bitmap.width, bitmap.height));
  const canvas = new OffscreenCanvas(Math.ceil(bitmap.width * scale), Math.ceil(bitmap.height * scale));
  const context = canvas.getContext("2d") as OffscreenCanvasRenderingContext2D;
  context.fillStyle = "white"; // JPEG would turn what is transparent black.
  context.fillRect(0, 0, canvas.width, canvas.height);
  context.drawImage(bitmap, 0, 0, canvas.width, canvas.height);
  const blob = await canvas.convertToBlob({ type: "image/jpeg", quality: 0.85 });
  return blob.size <= MAX_BYTES ? blob : asJpeg(bitmap, longestSide * 0.75);
}
