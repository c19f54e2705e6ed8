// What code expects of a TCP socket, besides its being a stream.
"use strict";

const { clientOf, schemeOf } = require("./place.js");

/**
 * Frameworks read the scheme and the client from the socket unless they are told to trust a proxy, so those are the caller's.
 * @param {new () => import("node:stream").Writable} Stream
 */
function socketLike(Stream) {
  return class extends Stream {
    /** @param {import("../call.js").Call} call */
    constructor(call) {
      super();
      this.encrypted = schemeOf(call) === "https";
      this.remoteAddress = clientOf(call);
      this.remoteFamily = this.remoteAddress.includes(":") ? "IPv6" : "IPv4";
      this.remotePort = 0;
      this.localAddress = "127.0.0.1";
      this.localPort = this.encrypted ? 443 : 80;
    }

    address() {
      return { address: this.localAddress, family: "IPv4", port: this.localPort };
    }

    setKeepAlive() {
      return this;
    }

    setNoDelay() {
      return this;
    }

    setTimeout() {
      return this;
    }

    ref() {
      return this;
    }

    unref() {
      return this;
    }
  };
}

module.exports = { socketLike };
