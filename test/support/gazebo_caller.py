"""Call a Gazebo service for each line of JSON on standard input, and print whether it succeeded.

`gz service` takes a second to start, in which a moving arm has gone by. This answers at once.
It is a process of its own because Gazebo's bindings cannot load beside PyTorch.
"""

import json
import sys

from riem_lfd_ros.ros.sim.gazebo_relay import import_bindings

# Gazebo drops its reply to a caller that it is still connecting to, so a request is sent again.
TIMEOUT_MILLISECONDS, ATTEMPTS = 3000, 20


def main():
    node, reply = import_bindings("transport").Node(), import_bindings("msgs", "boolean_pb2")
    from google.protobuf import text_format  # it lies with the bindings

    for line in sys.stdin:
        service, module, name, text = json.loads(line)
        kind = getattr(import_bindings("msgs", f"{module}_pb2"), name)
        request = text_format.Parse(text, kind())
        for _ in range(ATTEMPTS):
            heard, answer = node.request(
                service, request, kind, reply.Boolean, TIMEOUT_MILLISECONDS
            )
            if heard:
                break
        print(json.dumps(heard and answer.data), flush=True)


if __name__ == "__main__":
    main()
