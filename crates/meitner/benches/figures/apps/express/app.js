"use strict";

const compression = require("compression");
const cookieParser = require("cookie-parser");
const cors = require("cors");
const express = require("express");
const helmet = require("helmet");
const morgan = require("morgan");

const app = express();
app.use(helmet(), cors(), compression(), cookieParser(), express.json(), express.urlencoded({ extended: true }));
app.use(morgan("combined", { skip: (_, response) => response.statusCode < 400 }));

let calls = 0;
app.get("/", (_, response) => response.json({ edition: "first", call: ++calls }));
app.post("/items", (request, response) => response.status(201).json(request.body));

app.listen(process.env.PORT ?? 3000).keepAliveTimeout = 0;
module.exports = app;
