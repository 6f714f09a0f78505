from agents.basic_agent import BasicAgent


class DeployAgent(BasicAgent):
    def __init__(self):
        parameters = {"type": "object", "properties": {
            "environment": {"type": "str"},
            "owner": {"type": "string"},
            "dry_run": {"type": "boolean"},
        }}
        super().__init__(name="Deploy", metadata={"description": "About Deploy.", "parameters": parameters})

    def perform(self, **args):
        return "{owner} deploys to {environment}, dry run {dry_run}".format(**args)
