"""Several network namespaces on one switch, each with a host name of its own."""

import subprocess
from contextlib import ExitStack, contextmanager

import namespaces


def address(node):
    return f"10.232.0.{node + 1}"


def run(inside, command):
    subprocess.run([*inside, *command.split()], check=True)


@contextmanager
def switched(count, rate_between):
    """Yields the words that run a command on each node. `rate_between(a, b)` is how fast a may send to b, in Mbit/s."""
    with ExitStack() as stack:
        switch, *nodes = (stack.enter_context(namespaces.isolated()) for _ in range(count + 1))
        run(switch, "ip link add switch type bridge")
        run(switch, "ip link set switch up")
        for node, inside in enumerate(nodes):
            run(switch, f"ip link add port{node} type veth peer name wire netns {inside[-1]}")
            run(switch, f"ip link set port{node} master switch up")
            run(inside, f"ip address add {address(node)}/24 dev wire")
            run(inside, "ip link set wire up")
            run(inside, "tc qdisc add dev wire root handle 1: htb")
            for peer in set(range(count)) - {node}:
                rate = f"rate {rate_between(node, peer)}mbit burst 128kb cburst 128kb quantum 60000"
                run(inside, f"tc class add dev wire parent 1: classid 1:{peer + 1} htb {rate}")
                match = f"u32 match ip dst {address(peer)}"
                run(inside, f"tc filter add dev wire parent 1: protocol ip {match} flowid 1:{peer + 1}")
        yield [
            [*inside, "unshare", "--uts", "sh", "-c", f'hostname node{node} && exec "$@"', "sh"]
            for node, inside in enumerate(nodes)
        ]
