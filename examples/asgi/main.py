"""A FastAPI app: a list of notes, with a WebSocket that tells of each new one."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from fastapi import BackgroundTasks, FastAPI, HTTPException, Request, Response, WebSocket
from fastapi.websockets import WebSocketDisconnect
from pydantic import BaseModel, Field


class Note(BaseModel):
    text: str = Field(min_length=1, max_length=200)


# Each instance has its own. Keep what must last in a database.
notes: list[Note] = []
watchers: set[WebSocket] = set()


@asynccontextmanager
async def lifespan(app: FastAPI) -> AsyncIterator[None]:
    notes.append(Note(text="Welcome"))
    yield
    print(f"Stopping with {len(notes)} notes")


app = FastAPI(title="Notes", lifespan=lifespan)


@app.get("/")
async def list_notes() -> list[Note]:
    return notes


@app.get("/notes/{number}")
async def read_note(number: int) -> Note:
    if not 0 <= number < len(notes):
        raise HTTPException(404, "No such note")
    return notes[number]


@app.post("/notes", status_code=201)
async def add_note(
    note: Note, request: Request, response: Response, later: BackgroundTasks
) -> Note:
    notes.append(note)
    response.headers["Location"] = str(request.url_for("read_note", number=len(notes) - 1))
    later.add_task(announce, note)
    return note


async def announce(note: Note) -> None:
    print(f"Telling {len(watchers)} watchers of {note.text}")
    for watcher in list(watchers):
        with suppress(WebSocketDisconnect):
            await watcher.send_text(note.text)


@app.websocket("/watch")
async def watch(socket: WebSocket) -> None:
    await socket.accept()
    watchers.add(socket)
    try:
        async for _ in socket.iter_text():
            pass
    finally:
        watchers.remove(socket)
