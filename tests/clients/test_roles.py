"""The official client, as the roles of the sample config."""

import pytest
from official_client import IS_MODERN, ProtocolError

pytestmark = pytest.mark.anyio


async def test_the_newest_protocol_that_the_client_knows_is_used(serve):
    async with serve("reviewer") as reviewer:
        assert reviewer.protocol_version == ("2026-07-28" if IS_MODERN else "2025-11-25")


async def test_each_role_lists_only_its_own_tools(serve):
    listed = {}
    for role in "auditor", "reviewer", "implementor":
        async with serve(role) as connection:
            listed[role] = set(await connection.tools())
    assert "Echo" in listed["auditor"]
    assert listed["reviewer"] == listed["auditor"] | {"Notes"}
    assert listed["implementor"] == listed["reviewer"] | {"RunPythonTests"}
    assert "Notes" not in listed["auditor"]
    assert "RunPythonTests" not in listed["reviewer"]


@pytest.mark.parametrize("role", ["reviewer", "implementor"])
async def test_a_role_calls_a_tool_that_it_lists(serve, role):
    async with serve(role) as connection:
        echo = (await connection.tools())["Echo"]
        assert echo["inputSchema"]["required"] == ["text"]
        assert echo["annotations"] == {"readOnlyHint": True, "destructiveHint": False}
        result = await connection.call("Echo", text="✓日本語")
        assert result["content"] == [{"type": "text", "text": "✓日本語"}]
        assert not result["isError"]


async def test_only_the_implementor_runs_the_tests(serve, worktree):
    (worktree / "test_sum.py").write_text("def test_sum():\n    assert 1 + 1 == 2\n")
    async with serve("reviewer") as reviewer:
        with pytest.raises(ProtocolError) as refusal:
            await reviewer.call("RunPythonTests")
    assert refusal.value.error.code == -32602
    assert refusal.value.error.message == "Unknown tool: RunPythonTests"

    async with serve("implementor") as implementor:
        result = await implementor.call("RunPythonTests")
    assert "1 passed" in result["content"][0]["text"]


async def test_instructions_come_from_the_roles_own_tools(serve):
    async with serve("reviewer") as reviewer:
        assert "Notes" in reviewer.instructions
    async with serve("auditor") as auditor:
        assert "Notes" not in (auditor.instructions or "")


async def test_a_note_outlives_its_connection_and_stays_with_its_role(serve):
    async with serve("reviewer") as reviewer:
        await reviewer.call("Notes", action="add", text="check the parser")
    found = {}
    for role in "reviewer", "implementor":
        async with serve(role) as connection:
            result = await connection.call("Notes", action="list")
        found[role] = [note["text"] for note in result["structuredContent"]["notes"]]
    assert found == {"reviewer": ["check the parser"], "implementor": []}


async def test_bad_arguments_and_a_raising_agent_are_results_that_a_model_can_read(serve):
    async with serve("reviewer") as reviewer:
        invalid = await reviewer.call("Notes", action="shred")
        raised = await reviewer.call("Notes", action="delete", id=7)
    assert invalid["isError"]
    assert "action" in invalid["content"][0]["text"]
    assert raised["isError"]
    assert raised["content"][0]["text"].startswith("Error: no note has id 7")


async def test_the_read_only_roles_agents_read_the_worktree(serve, worktree):
    (worktree / "draft.py").write_text("def draft():\n    pass  # TODO: finish\n")
    async with serve("reviewer") as reviewer:
        outline = await reviewer.call("OutlinePython", path="draft.py")
        todos = await reviewer.call("FindTodos")
    assert "def draft()" in outline["content"][0]["text"]
    assert todos["content"][0]["text"] == "draft.py:2: TODO: finish"
