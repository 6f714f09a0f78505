from agents.basic_agent import BasicAgent


class PurgeAgent(BasicAgent):
    def __init__(self):
        parameters = {"type": "object", "properties": {}}
        super().__init__(name="Purge", metadata={"description": "About Purge.", "parameters": parameters})

    def perform(self, **args):
        return "purged"
