"""A Flask app: a guest book with a form and a template."""

from flask import Flask, abort, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

app = Flask(__name__)
# Each instance has its own. Keep what must last in a database.
guests: list[str] = []


@app.get("/")
def index() -> ResponseReturnValue:
    return render_template("index.html", guests=guests)


@app.post("/sign")
def sign() -> ResponseReturnValue:
    name = request.form.get("name", "").strip()
    if not 0 < len(name) <= 80:
        abort(400, "A name has 1 to 80 characters.")
    guests.append(name)
    return redirect(url_for("index"), 303)
