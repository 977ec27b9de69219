"""One short handler for each method. By the time one runs, its params are valid and its caller is admitted.

Each module has one function, which is given the parts that its handlers use and enters them in the table.
"""

from relay_node.api.handlers import agents as agents
from relay_node.api.handlers import commands as commands
from relay_node.api.handlers import conversations as conversations
from relay_node.api.handlers import devices as devices
from relay_node.api.handlers import files as files
from relay_node.api.handlers import finishing as finishing
from relay_node.api.handlers import fork_requests as fork_requests
from relay_node.api.handlers import identities as identities
from relay_node.api.handlers import ignored as ignored
from relay_node.api.handlers import making as making
from relay_node.api.handlers import merging as merging
from relay_node.api.handlers import models as models
from relay_node.api.handlers import node as node
from relay_node.api.handlers import profiles as profiles
from relay_node.api.handlers import removing as removing
from relay_node.api.handlers import reviewing as reviewing
from relay_node.api.handlers import searching as searching
from relay_node.api.handlers import terminals as terminals
from relay_node.api.handlers import travel as travel
from relay_node.api.handlers import uploads as uploads
from relay_node.api.handlers import usage as usage
from relay_node.api.handlers import workspace as workspace
