"""Apps as their frameworks' manuals write them, in an environment that has no evalgate."""

import shutil

import pytest

from tests.helpers.model_server import Says

pytestmark = pytest.mark.slow

CHAIN = """
    from langchain_core.documents import Document
    from langchain_core.embeddings import Embeddings
    from langchain_core.output_parsers import StrOutputParser
    from langchain_core.prompts import ChatPromptTemplate
    from langchain_core.runnables import RunnableParallel, RunnablePassthrough
    from langchain_core.vectorstores import InMemoryVectorStore
    from langchain_openai import ChatOpenAI

    class Keywords(Embeddings):
        def embed_query(self, text):
            return [0.1 + (word in text) for word in ("refund", "shipping")]

        def embed_documents(self, texts):
            return [self.embed_query(text) for text in texts]

    pages = {"refunds.md": "A refund takes 5 days.", "shipping.md": "Our shipping is free."}
    documents = [Document(text, metadata={"source": name}) for name, text in pages.items()]
    retriever = InMemoryVectorStore.from_documents(documents, Keywords()).as_retriever(search_kwargs={"k": 1})
    prompt = ChatPromptTemplate.from_template("{text}")
    def best(given):
        return {"text": given["sources"][0].page_content}

    write = best | prompt | ChatOpenAI() | StrOutputParser()
    chain = RunnableParallel(sources=retriever, question=RunnablePassthrough()).assign(answer=write)
"""
SERVICE = """
    import json
    from fastapi import FastAPI
    from fastapi.responses import StreamingResponse
    from openai import AsyncOpenAI

    app, client = FastAPI(), AsyncOpenAI()

    @app.get("/health")
    def health():
        return "ok"

    @app.post("/chat")
    async def chat(body: dict):
        async def events():
            yield 'event: sources\\ndata: {"sources": [{"id": "faq.md"}]}\\n\\n'
            async for chunk in await client.chat.completions.create(model="m", stream=True, **body):
                for letter in chunk.choices[0].delta.content or "":
                    yield f"data: {json.dumps({'token': letter})}\\n\\n"
        return StreamingResponse(events(), media_type="text/event-stream")
"""
AGENTS_SDK = """
    import datetime, uuid
    from agents import Agent, Runner, function_tool

    @function_tool
    def open_ticket(topic: str) -> str:
        return str(uuid.uuid4())

    async def answer(text):
        agent = Agent("desk", instructions=f"It is {datetime.datetime.now()}.", tools=[open_ticket])
        return (await Runner.run(agent, text)).final_output
"""
LANGGRAPH = """
    import datetime, uuid
    from langchain_openai import ChatOpenAI
    from langgraph.graph import START, MessagesState, StateGraph
    from langgraph.prebuilt import ToolNode, tools_condition

    def open_ticket(topic: str) -> str:
        "Opens a ticket."
        return str(uuid.uuid4())

    def think(state):
        model = ChatOpenAI(model="m").bind_tools([open_ticket])
        system = ("system", f"It is {datetime.datetime.now()}.")
        return {"messages": [model.invoke([system, *state["messages"]])]}

    graph = StateGraph(MessagesState).add_node(think).add_node("tools", ToolNode([open_ticket]))
    graph.add_edge(START, "think").add_edge("tools", "think").add_conditional_edges("think", tools_condition)

    def answer(text):
        return graph.compile().invoke({"messages": [("user", text)]})["messages"][-1].content
"""
VERCEL = """
    import { readFileSync } from "node:fs";
    import { createOpenAI } from "@ai-sdk/openai";
    import { generateText, stepCountIs, tool } from "ai";
    import { z } from "zod";

    const inputSchema = z.object({ topic: z.string() });
    const open_ticket = tool({ inputSchema, execute: () => crypto.randomUUID() });
    const { text } = await generateText({
      model: createOpenAI({ baseURL: process.env.OPENAI_BASE_URL }).chat("m"),
      system: `It is ${new Date().toISOString()}.`,
      prompt: readFileSync(0, "utf8"),
      tools: { open_ticket },
      stopWhen: stepCountIs(3),
    });
    console.log(text);
"""


@pytest.mark.parametrize("context", ["sources", "sources[].{id: metadata.source, text: page_content}"])
def test_a_langchain_retrieval_chain(project, model, python, context):
    project.env["LANGSMITH_TRACING"] = "false"
    fields = {"output": "answer", "context": context}
    project.suite(
        [{"input": "How long does a refund take?", "expected": "5 days", "expected_ids": ["refunds.md"]}],
        CHAIN,
        target={"python": "app:chain.invoke", "interpreter": python, "record": True, "fields": fields},
        scorers=[{"type": "includes"}, {"type": "retrieval"}, {"type": "faithfulness", "judge": "openai/j"}],
        gate={"max_regression": 0.05},
    )
    assert project.run(out="base").exits(0).result["score"] == 1
    assert project.run("--baseline", "base").exits(0).stats["live_calls"] == 0
    project.edit(
        "app.py", "self.embed_query(text) for text in texts", "self.embed_query(text) for text in texts[::-1]"
    )
    assert (
        "refunds.md" in project.run("--baseline", "base").exits(1).summary.partition("No longer retrieved")[2]
    )


def test_a_fastapi_service_that_streams(project, model, python):
    target = {
        "serve": {"command": [python, "-m", "uvicorn", "app:app", "--port", "${PORT}"], "ready": "/health"},
        "http": {"url": "http://127.0.0.1:${PORT}/chat", "body": {"messages": "{{ input }}"}},
        "fields": {"output": "token", "context": "sources"},
        "record": True,
    }
    cases = [{"turns": ["Hello", "Good bye"], "expected": "Good bye", "expected_ids": ["faq.md"]}]
    scorers = [{"type": "exact_match"}, {"type": "retrieval"}]
    project.suite(cases, SERVICE, target=target, scorers=scorers, gate={"max_regression": 0.05})
    assert project.run(out="base").exits(0).stats["live_calls"] == 2
    assert project.run("--baseline", "base").exits(0).stats["live_calls"] == 0
    project.edit("app.py", "'token': letter", "'token': letter.strip()")
    project.run("--baseline", "base").exits(1, "quality regressed")


@pytest.mark.parametrize("app", [AGENTS_SDK, LANGGRAPH, VERCEL], ids=["agents", "langgraph", "vercel"])
def test_an_agent_with_the_time_and_a_uuid_replays(project, model, request, app):
    project.env |= {"LANGSMITH_TRACING": "false", "OPENAI_AGENTS_DISABLE_TRACING": "1"}
    model.answer = lambda call: (
        "Opened." if "open_ticket" in str(call.messages) else Says(calls=[("open_ticket", {"topic": "x"})])
    )
    if app is VERCEL:
        (project.path / "node_modules").symlink_to(request.getfixturevalue("node_modules") / "node_modules")
        target = {"command": ["node", str(project.write("agent.mjs", app))]}
    else:
        target = {"python": "app:answer", "interpreter": request.getfixturevalue("python")}
    scorers = [{"type": "includes", "value": "Opened"}, {"type": "tool_calls", "calls": ["open_ticket"]}]
    project.suite(app=app, target=target | {"record": {"ignore": ["uuid", "timestamp"]}}, scorers=scorers)
    assert project.run(out="base").exits(0).stats["live_calls"] == 2
    shutil.rmtree(project.path / ".evalgate")
    assert project.run("--baseline", "base").exits(0).stats["live_calls"] == 0
