import { render } from "preact";
import { startComputers } from "./state/computers";
import { startNavigation } from "./state/navigation";
import { startOutbox } from "./state/outbox";
import { startPush } from "./state/push";
import { resumeSpawns } from "./state/spawning";
import { toastFailure } from "./state/toasts";
import "./styles/index.css";
import { App } from "./ui/App";
import { followKeyboard } from "./ui/viewport";

startNavigation();
startComputers();
startPush();
resumeSpawns();
toastFailure(startOutbox());
followKeyboard();
render(<App />, document.getElementById("app") as HTMLElement);
