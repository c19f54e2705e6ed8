// A function that spares load and call, to warm up `require`.
"use strict";

module.exports = async () => ({ status: 200, body: "warm", headers: { "content-type": "text/plain" } });
