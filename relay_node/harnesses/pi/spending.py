"""The tokens in Pi's session files, on every branch."""

from relay_node.harnesses import display
from relay_node.harnesses.history import Transcript
from relay_node.harnesses.pi.entries import read_entry, read_header
from relay_node.harnesses.spending import Meter, Spend


class PiMeter(Meter):
    model: str = ""
    """That of the last reply. What a summary or a tool spends names none."""

    def take(self, line: bytes) -> Spend | None:
        if (self.has_begun and b'"usage"' not in line) or not (entry := read_entry(line)):
            return None
        self.model = named[1] if (named := entry.names_model) else self.model
        at = display.seconds(entry.timestamp)
        if self.is_inherited(at) or not (at and (used := entry.spent)):
            return None
        return Spend(f"{entry.id} {entry.timestamp}", at, self.model, used.counted)  # An id alone has only 32 bits.


def meter_for(transcript: Transcript) -> PiMeter:
    header = read_header(transcript.path)
    return PiMeter(conversation=transcript.session_id, born=display.seconds(header.timestamp) if header else None)
