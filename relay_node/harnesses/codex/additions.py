"""What a launch adds to the person's Codex configuration. An override replaces their value, so it repeats that."""

from relay_node.harnesses import places
from relay_node.harnesses.interface import Launch
from relay_node.harnesses.wire import Json


def for_thread(launch: Launch, configured: Json) -> Json:
    overrides: Json = {}
    if file := places.instructions_file(launch):
        texts = (configured.get("developer_instructions"), places.text_in(file))
        overrides["developer_instructions"] = "\n\n".join(filter(None, texts))
    return overrides


def writable_roots(launch: Launch) -> list[str]:
    """Folders only. Codex mounts guards inside each root, so one that is a file makes every command fail."""
    return [str(place) for place in places.writable(launch) if place.is_dir()]
