// The interface `lambda`: the events, context and results of Lambda's function URLs, in payload format 2.0.
"use strict";

const { isUtf8 } = require("node:buffer");
const { unescape } = require("node:querystring");
const { isOutOfMemory, logError } = require("../errors.js");
const { sendLambdaResult } = require("../http/lambda-result.js");
const { clientOf, headersOf, hostOf } = require("../http/place.js");
const { sendError } = require("../http/send.js");

/** @typedef {import("../call.js").Call} Call */
/** @typedef {import("../load/index.js").Load} Load */
/** @typedef {(error?: unknown, result?: unknown) => void} Callback */

const TEXT_TYPE = /^($|text\/|application\/(json|javascript|xml|yaml|graphql|[^;]*\+(json|xml))\s*(;|$))/i;
const ACCOUNT = "anonymous";
const DEFAULT = "$default";

/** @param {Load} load */
function versionOf(load) {
  return String(load.version || "$LATEST");
}

/** @param {Load} load */
function megabytesOf(load) {
  return String(Math.floor((load.memory_bytes ?? 0) / 2 ** 20));
}

/**
 * Sets the variables that code written for Lambda reads as it loads.
 * @param {Load} load
 */
function prepare(load) {
  process.env.AWS_LAMBDA_FUNCTION_NAME ??= load.function;
  process.env.AWS_LAMBDA_FUNCTION_VERSION ??= versionOf(load);
  process.env.AWS_LAMBDA_FUNCTION_MEMORY_SIZE ??= megabytesOf(load);
  process.env.LAMBDA_TASK_ROOT ??= process.cwd();
}

/**
 * @param {Function} handler
 * @param {Load} load
 * @returns {import("../serve.js").Service}
 */
function accept(handler, load) {
  // The oldest style answers through the context.
  const answersLater = handler.length > 2 || /\.(succeed|done|fail|proxy)\(/.test(String(handler));
  /** @param {Call} call */
  const begin = (call) => {
    const now = Date.now();
    const callback = answerOnce(call);
    const fail = (/** @type {unknown} */ error) => callback(error ?? new Error(`The function failed with ${error}`));
    call.onerror = fail;
    call.collect(() => {
      const result = handler(toEvent(call, load, now), toContext(call, load, now, callback), callback);
      if (typeof result?.then === "function") result.then((/** @type {unknown} */ value) => callback(null, value), fail);
      else if (!answersLater) callback(null, result);
    });
  };
  return { begin };
}

/**
 * @param {Call} call
 * @returns {Callback} Only its first use counts.
 */
function answerOnce(call) {
  let isAnswered = false;
  return (error, result) => {
    if (isAnswered) return void (error != null && logError(error));
    isAnswered = true;
    if (error != null) return sendFailure(call, error);
    try {
      sendLambdaResult(call, result);
    } catch (fault) {
      sendFailure(call, fault);
    }
  };
}

/**
 * @param {Call} call
 * @param {unknown} error
 */
function sendFailure(call, error) {
  if (isOutOfMemory(error)) return sendError(call, error);
  logError(error);
  sendLambdaResult(call, { statusCode: 502, headers: { "content-type": "text/plain" }, body: "Internal Server Error" });
}

/**
 * @param {Call} call
 * @param {Load} load
 * @param {number} now
 */
function toEvent(call, load, now) {
  const [rawPath] = call.url.split("?", 1);
  const rawQueryString = call.url.slice(rawPath.length + 1);
  const lines = headersOf(call);
  /** @type {[string, string][]} */
  const pairs = [];
  for (let i = 0; i < lines.length; i += 2) pairs.push([lines[i], lines[i + 1]]);
  const headers = joinRepeated(pairs);
  const cookies = pairs.flatMap(([name, value]) => (name === "cookie" ? value.split(/;\s*/) : [])).filter(Boolean);
  if (cookies.length > 0) headers.cookie = cookies.join("; ");
  const body = Buffer.concat(call.chunks.splice(0));
  const isText = TEXT_TYPE.test(headers["content-type"] ?? "") && isUtf8(body);
  const domainName = hostOf(call);
  const [domainPrefix] = domainName.split(/[.:]/, 1);
  const [, day, month, year, clock] = new Date(now).toUTCString().split(" ");
  return {
    version: "2.0",
    routeKey: DEFAULT,
    rawPath,
    rawQueryString,
    ...(cookies.length > 0 && { cookies }),
    headers,
    ...(rawQueryString && { queryStringParameters: joinRepeated(new URLSearchParams(rawQueryString)) }),
    requestContext: {
      accountId: ACCOUNT,
      apiId: load.function,
      authentication: null,
      authorizer: null,
      domainName,
      domainPrefix,
      http: {
        method: call.method,
        path: unescape(rawPath),
        protocol: "HTTP/1.1",
        sourceIp: clientOf(call),
        userAgent: headers["user-agent"] ?? "",
      },
      requestId: call.requestId,
      routeKey: DEFAULT,
      stage: DEFAULT,
      time: `${day}/${month}/${year}:${clock} +0000`,
      timeEpoch: now,
    },
    ...(body.length > 0 && { body: body.toString(isText ? "utf8" : "base64") }),
    isBase64Encoded: body.length > 0 && !isText,
  };
}

/** @param {Iterable<[string, string]>} pairs */
function joinRepeated(pairs) {
  /** @type {Map<string, string>} */
  const joined = new Map();
  for (const [name, value] of pairs) joined.set(name, joined.has(name) ? `${joined.get(name)},${value}` : value);
  return Object.fromEntries(joined);
}

/**
 * @param {Call} call
 * @param {Load} load
 * @param {number} now
 * @param {Callback} callback
 */
function toContext(call, load, now, callback) {
  return {
    functionName: load.function,
    functionVersion: versionOf(load),
    invokedFunctionArn: `arn:aws:lambda:local:000000000000:function:${load.function}`,
    memoryLimitInMB: megabytesOf(load),
    awsRequestId: call.requestId,
    logGroupName: `/aws/lambda/${load.function}`,
    logStreamName: `${load.namespace}/${load.function}`,
    identity: undefined,
    clientContext: undefined,
    callbackWaitsForEmptyEventLoop: true,
    getRemainingTimeInMillis: () => Math.max(0, now + call.timeoutMs - Date.now()),
    done: callback,
    succeed: (/** @type {unknown} */ result) => callback(null, result),
    fail: (/** @type {unknown} */ error) => callback(error ?? new Error("The function called context.fail()")),
  };
}

module.exports = { accept, prepare };
