import decode from "jsqr";

const PAUSE_MS = 150;
const LONGEST_SIDE_PX = 800;

/** Shows the back camera in `video` and reports each QR code that it sees, until `signal` aborts. */
export async function scan(
  video: HTMLVideoElement,
  onCode: (text: string) => void,
  signal: AbortSignal,
): Promise<void> {
  const stream = await navigator.mediaDevices.getUserMedia({ video: { facingMode: "environment" } });
  try {
    if (signal.aborted) return;
    video.srcObject = stream;
    await video.play();
    const scale = Math.min(1, LONGEST_SIDE_PX / Math.max(video.videoWidth, video.videoHeight));
    const [width, height] = [Math.round(video.videoWidth * scale), Math.round(video.videoHeight * scale)];
    const context = new OffscreenCanvas(width, height).getContext("2d", { willReadFrequently: true });
    while (context && !signal.aborted) {
      context.drawImage(video, 0, 0, width, height);
      const code = decode(context.getImageData(0, 0, width, height).data, width, height);
      if (code) onCode(code.data);
      await new Promise((resolve) => setTimeout(resolve, PAUSE_MS));
    }
  } finally {
    for (const track of stream.getTracks()) track.stop();
  }
}
