import re
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from provenloop.core import api
from provenloop.core.integration.skills import shipped
from tests.mcp.client import SETUP, connected

TOOLS = {"init_research", "remember_claim", "verify_claim", "recall_memory", "score_ideas", "find_contradictions"}
TOOLS |= {"find_transfers", "vkf_run_experiment", "vkf_log_experiment", "promote_to_global", "export_dashboard"}
TOOLS |= {"research_status", "init_experiment", "run_experiment", "log_experiment", "search_literature"}
TOOLS |= {"ingest_source", "find_compositions"}
QUOTE = "Caching the parsed grammar reduces the start-up time of the parser by 40%."
VERIFY = {"decision": "source_verified", "reason": "I read it."}


@pytest.fixture
def website(project):
    """The address at which the project's files are served."""
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=project.root)) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


async def test_an_agent_cannot_talk_a_claim_into_trust(project, website):
    project.commit({"note.md": f"# Parsers\n\n{QUOTE}\n"})
    async with connected(project) as call:

        async def stage(title, **more):
            return (await call("remember_claim", title=title, assertion="Caching helps.", **more))["id"]

        invented = await stage("Invented", source="note.md", quote="Caching makes everything better.")
        assert "not in the source" in await call.refused("verify_claim", id=invented, override=True, **VERIFY)
        paper = {"title": "A paper", "source_url": f"http://me:hunter22@{website}/gone?token=hunter22", "year": 2024}
        unread = await stage("Unread", paper=paper, quote=QUOTE)
        assert "unchecked" in await call.refused("verify_claim", id=unread, **VERIFY)
        assert "no source" in await call.refused("verify_claim", id=await stage("Own"), **VERIFY)
        assert "missing.md" in await call.refused("remember_claim", title="T", assertion="A.", source="missing.md")

        sound = await stage("Sound", source=f"http://{website}/note.md", quote=QUOTE)
        assert "only the lab" in await call.refused("verify_claim", id=sound, decision="replicated", reason="Trust me.")
        assert "needs a reason" in await call.refused("verify_claim", id=sound, decision="source_verified")
        assert {claim.state for claim in project.knowledge.claims()} == {"candidate"}
        assert (await call("verify_claim", id=sound, **VERIFY))["state"] == "source_verified"
        assert (await call("recall_memory", include_candidates=False))["ids"] == [sound]
        assert sound in await call.refused("promote_to_global", id=sound)
        cards = "".join(path.read_text() for path in (project.root / ".autoresearch-vkf/memory").rglob("*.md"))
        assert set(re.findall(r"actor: ['\"]?([\w:]+)", cards)) == {"agent:mcp"} and "hunter22" not in cards

        project.knowledge.verify(sound, "candidate")
        assert "only the operator" in await call.refused("verify_claim", id=sound, **VERIFY)


async def test_literature_ideas_and_the_tools_that_skills_name(project, monkeypatch):
    (project.outside / "papers").mkdir()
    (project.outside / "papers/cache.md").write_text(f"# Caching grammars\n\n{QUOTE}\n")
    monkeypatch.setenv("PROVENLOOP_LIBRARY", str(project.outside / "papers"))
    first = project.knowledge.remember(
        api.NewClaim(title="Damp", assertion="Damping helps.", mechanism="damps oscillating updates", context="bridges")
    )
    async with connected(project) as call:
        tools = (await call.client.list_tools()).tools
        assert {tool.name for tool in tools} == TOOLS and all(tool.description for tool in tools)
        for skill in shipped():
            text = (skill / "SKILL.md").read_text()
            named = re.findall(r"(?i)\bcall(?:ing|s)?\s+`(\w+_\w+)`", text)
            named += re.findall(r"`((?:vkf|find|init|run|log|recall|remember|verify|score|ingest|export)_\w+)`", text)
            assert set(named) <= TOOLS, skill

        found = await call("search_literature", query="caching parser grammar", channels=["local"])
        assert "Caching grammars" in found["message"]
        (claim,) = (await call("ingest_source", source=found["urls"][0]))["ids"]
        assert project.knowledge.claim(claim).quote == QUOTE
        assert (await call("score_ideas", query="grammar"))["ids"] == [claim]
        assert "Give a source" in await call.refused("ingest_source")

        rival = await call("remember_claim", title="Excite", assertion="Damping hurts.", conflicts_with=[first.id])
        assert {first.id, rival["id"]} in map(set, (await call("find_contradictions"))["pairs"])
        assert first.id in (await call("find_transfers", problem="oscillating updates", context="training"))["ids"]
        assert (await call("find_compositions"))["pairs"] == []

        assert "outside" in await call.refused("init_research", working_dir="..", **SETUP)
        failed = await call.refused("init_research", **SETUP | {"command": "echo no such file; exit 7"})
        assert "status 7" in failed and "no such file" in failed
