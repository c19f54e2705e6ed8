// An Express app that keeps notes for as long as its instance lives.
import { fileURLToPath } from "node:url";
import express from "express";

/** @type {{id: number, text: string}[]} */
const notes = [];

const app = express();
app.use(express.json());
app.use(express.static(fileURLToPath(new URL("public", import.meta.url))));

app.get("/notes", (request, response) => {
  response.json(notes);
});

app.post("/notes", (request, response) => {
  const text = request.body?.text;
  if (typeof text !== "string") {
    response.status(400).json({ error: "a note needs a text" });
    return;
  }
  const note = { id: notes.length + 1, text };
  notes.push(note);
  response.status(201).location(`${request.baseUrl}/notes/${note.id}`).json(note);
});

app.get("/notes/:id", (request, response) => {
  const note = notes.find(({ id }) => id === Number(request.params.id));
  if (note) response.json(note);
  else response.status(404).json({ error: "no such note" });
});

export default app;
