"""The same loops for both sides: a handler uses the platform, and a program Redis or a socket."""

import json
import os
import socket
import sys
import time

VALUE = b"x" * 100


def latencies(work, pause):
    """In milliseconds, of 2,000 samples or as many as fit in 5 seconds."""
    samples = []
    end = time.monotonic() + 5
    while len(samples) < 2000 and time.monotonic() < end:
        started = time.perf_counter()
        work()
        samples.append((time.perf_counter() - started) * 1000)
        if pause:
            time.sleep(pause)
    samples.sort()
    return {"median": samples[len(samples) // 2], "p99": samples[len(samples) * 99 // 100]}


def count(work, start, end):
    """It must be ready by `start`, so that all of them run together."""
    time.sleep(start - time.time())
    done = 0
    while time.time() < end:
        work(f"{os.getpid()}-{done % 100}")
        done += 1
    return done


def main(event, context):
    from meitner import call, state

    task, *given = json.loads(event["raw_body"])
    state.set_bytes("key", VALUE)
    if task == "read":
        return latencies(lambda: state.get_bytes("key"), *given)
    if task == "call":
        return latencies(lambda: call("hello", method="GET").text, 0)
    if task == "flood":
        return [
            count(
                lambda key: (state.set_bytes(key, VALUE * 100), state.get_bytes(key), state.list()),
                *given,
            )
        ]
    return [count(lambda key: state.set_bytes(key, VALUE), *given)]


def baseline(task, address, *given):
    host, port = address.split(":")
    if task == "call":
        connection = socket.create_connection((host, int(port)))
        request = f"GET {given[0]} HTTP/1.1\r\nHost: {address}\r\n\r\n".encode()

        def get():
            connection.sendall(request)
            assert connection.recv(4096).endswith(b"hello world")

        return latencies(get, 0)

    import redis

    client = redis.Redis(host, int(port))
    client.set("key", VALUE)
    if task == "read":
        return latencies(lambda: client.get("key"), *given)
    return [count(lambda key: client.set(key, VALUE), *given)]


if __name__ == "__main__":
    print(json.dumps(baseline(*json.loads(sys.argv[1]))))
