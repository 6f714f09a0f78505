from utils.azure_file_storage import AzureFileStorageManager
from agents.basic_agent import BasicAgent


class RecallAgent(BasicAgent):
    def __init__(self):
        parameters = {"type": "object", "properties": {}}
        super().__init__(name="Recall", metadata={"description": "About Recall.", "parameters": parameters})

    def perform(self, **args):
        shared, personal = AzureFileStorageManager(), AzureFileStorageManager()
        personal.set_memory_context("user-1")
        team = AzureFileStorageManager(share_name="Team")
        return {
            "shared": shared.read_json(),
            "personal": personal.read_json(),
            "team": team.read_json("plans/next.json"),
            "files": shared.list_files("files"),
            "text": shared.read_file("files", "letter.txt"),
            "bytes": list(shared.read_file("files", "raw.bin") or b""),
        }
