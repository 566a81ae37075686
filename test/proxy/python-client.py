"""Drives the proxy on the given port with redis-py and its cluster client."""
import sys

import redis
from redis.cluster import RedisCluster

port = int(sys.argv[1])
client = redis.Redis("127.0.0.1", port, client_name="python")
assert client.set("py:a", b"\xff\r\n") and client.mget("py:a", "py:b") == [b"\xff\r\n", None]
assert client.client_info()["name"] == "python"


def increment(pipe):
    value = int(pipe.get("py:n") or 0)
    pipe.multi()
    pipe.set("py:n", value + 1)


assert client.transaction(increment, "py:n") == [True]
assert client.register_script("return redis.call('incr', KEYS[1])")(["py:n"]) == 2
assert sorted(client.scan_iter("py:*")) == [b"py:a", b"py:n"]
with client.lock("py:lock", timeout=30):
    assert client.rpush("py:jobs", 1) == 1 and client.blpop("py:jobs") == (b"py:jobs", b"1")

listener = client.pubsub()
listener.subscribe("news")
messages = listener.listen()
assert next(messages)["type"] == "subscribe"
client.publish("news", "hello")
assert next(messages)["data"] == b"hello"

assert RedisCluster("127.0.0.1", port).get("py:n") == b"2"
print("passed")
