import itertools

from fastapi import FastAPI, HTTPException
from fastapi.middleware.cors import CORSMiddleware
from pydantic import BaseModel, Field

app = FastAPI()
app.add_middleware(CORSMiddleware, allow_origins=["https://example.com"])
calls = itertools.count(1)


class Item(BaseModel):
    name: str = Field(min_length=1)
    price: float = Field(gt=0)
    tags: list[str] = []


class Greeting(BaseModel):
    edition: str
    call: int


items: list[Item] = []


@app.get("/")
async def index() -> Greeting:
    return Greeting(edition="first", call=next(calls))


@app.post("/items")
async def create(item: Item) -> int:
    items.append(item)
    return len(items) - 1


@app.get("/items/{number}")
async def read(number: int) -> Item:
    if number >= len(items):
        raise HTTPException(404)
    return items[number]
