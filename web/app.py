"""The page's routes."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Future
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path
from typing import Annotated, Any

from fastapi import FastAPI, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import HTMLResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from jinja2 import Template
from pydantic import BaseModel, Field

from bemps.web import jobs
from bemps.web.background import Background
from bemps_core.errors import UserError, explained
from bemps_core.project.annotation import Annotation, Card
from bemps_core.project.annotation.actions import Action, Key, Name
from bemps_core.project.status import summary

_HERE = Path(__file__).parent
Words = Annotated[str, Field(max_length=1000)]


class Tab(BaseModel):
    tab: Key
    who: Name


class Sync(Tab):
    actions: list[Action] = Field(max_length=200)
    hand: list[str] = Field(max_length=200)
    found: list[str] = Field(max_length=200)


class Search(Tab):
    query: Annotated[Words, Field(pattern=r"\S")]


class History(Tab):
    query: Words
    everyone: bool
    start: int = Field(ge=0)


class NewClass(Tab):
    name: Words
    description: Words


def create_app(annotation: Annotation, background: Background, suggested_name: str) -> FastAPI:
    app = FastAPI(openapi_url=None)
    app.mount("/static", StaticFiles(directory=_HERE / "static"))
    questions: dict[str, Future[list[str]]] = {}
    template = Template((_HERE / "page.html").read_text("utf-8"), autoescape=True)

    @app.exception_handler(UserError)
    @app.exception_handler(OSError)
    def explain(_: Request, error: Exception) -> JSONResponse:
        return JSONResponse({"detail": explained(error)}, 400)

    async def from_model(tab: str, job: Callable[..., list[str]], *arguments: Any) -> list[str]:
        """A tab's new question replaces its last, so that abandoned ones do not hold up a round."""
        if earlier := questions.pop(tab, None):
            earlier.cancel()
        questions[tab] = asked = background.submit(job, annotation.project.path.resolve(), *arguments)
        await asyncio.wait([answer := asyncio.wrap_future(asked)])
        try:
            return [] if answer.cancelled() else answer.result()
        except BrokenProcessPool:
            raise UserError("The model's process ended. Try again.") from None

    @app.get("/", response_class=HTMLResponse)
    def page() -> str:
        with annotation.open() as (state, _):  # Later visitors may be other people.
            return str(template.render(annotation=annotation, suggested_name="" if state.keys else suggested_name))

    @app.post("/sync")
    def sync(asked: Sync) -> dict[str, Any]:
        refused = annotation.take(asked.actions) if asked.actions else []
        state = annotation.lease(asked.tab, asked.who, asked.hand, asked.found)
        return state | {"refused": refused, "round": background.keep_ahead(len(asked.actions))}

    @app.post("/leave")
    def leave(asked: Tab) -> None:
        annotation.release(asked.tab)

    @app.post("/classes")
    def add_class(asked: NewClass) -> int:
        return annotation.add_class(asked.name, asked.description)

    @app.post("/search/words")
    def search_words(asked: Search) -> list[Card]:
        return annotation.offer(asked.tab, annotation.with_words(asked.query))

    @app.post("/search/meaning")
    async def search_meaning(asked: Search) -> list[Card]:
        return await run_in_threadpool(
            annotation.offer, asked.tab, await from_model(asked.tab, jobs.near_in_meaning, asked.query)
        )

    @app.post("/history")
    def history(asked: History) -> dict[str, Any]:
        return annotation.history(asked.who, asked.query, asked.everyone, asked.start)

    @app.post("/review/disagreements")
    def disagreements(asked: Tab) -> list[Card]:
        return annotation.disagreements(asked.who)

    @app.post("/review/doubted")
    async def doubted(asked: Tab) -> list[Card]:
        return await run_in_threadpool(annotation.reopened, asked.who, await from_model(asked.tab, jobs.doubted), True)

    @app.post("/progress")
    def progress() -> dict[str, Any]:
        facts = annotation.status()
        sections = [section._asdict() for section in summary.sections(facts)]
        curve = [point | {"words": summary.point_in_words(point)} for point in summary.curve(facts)]
        return facts | {"sections": sections, "curve": curve}

    return app
