"""A simulated operating system: linked queues of packets, and methods that several classes override."""
from __future__ import annotations


class Packet:
    def __init__(self, kind: int) -> None:
        self.kind = kind
        self.link: Packet | None = None
        self.cursor = 0
        self.data = [0] * 4

    def appended_to(self, queue: Packet | None) -> Packet:
        self.link = None
        if queue is None:
            return self
        last = queue
        while last.link is not None:
            last = last.link
        last.link = self
        return queue


class Process:
    def __init__(self, kernel: Kernel, priority: int) -> None:
        self.kernel = kernel
        self.priority = priority
        self.inbox: Packet | None = None
        self.is_held = False
        self.handled = 0
        kernel.processes.append(self)

    def is_ready(self) -> bool:
        return not self.is_held and self.inbox is not None

    def run(self) -> None:
        packet = self.inbox
        assert isinstance(packet, Packet)
        self.inbox = packet.link
        self.handled += 1
        self.handle(packet)

    def handle(self, packet: Packet) -> None:
        raise NotImplementedError


class Producer(Process):
    def handle(self, packet: Packet) -> None:
        for index in range(len(packet.data)):
            packet.data[index] = (self.handled * 7 + index) % 26
        packet.cursor = 0
        self.kernel.post(1 + packet.kind, packet)


class Driver(Process):
    def handle(self, packet: Packet) -> None:
        if packet.cursor == len(packet.data):
            self.kernel.post(0, packet)
        else:
            self.kernel.post(3, packet)


class Device(Process):
    def handle(self, packet: Packet) -> None:
        self.kernel.checksum = (self.kernel.checksum >> 1) ^ (packet.data[packet.cursor] * 0x1003)
        packet.cursor += 1
        self.kernel.post(1 + packet.kind, packet)


class Kernel:
    def __init__(self) -> None:
        self.processes: list[Process] = []
        self.checksum = 1

    def post(self, address: int, packet: Packet) -> None:
        process = self.processes[address]
        process.inbox = packet.appended_to(process.inbox)

    def choose(self) -> Process:
        best = None
        for process in self.processes:
            if process.is_ready() and (best is None or process.priority > best.priority):
                best = process
        assert best is not None
        return best


def main() -> object:
    kernel = Kernel()
    for priority, kind in enumerate((Producer, Driver, Driver, Device)):
        kind(kernel, -priority)
    for number in range(6):
        kernel.post(0, Packet(number % 2))
    for _ in range(400_000):
        kernel.choose().run()
    return kernel.checksum, [process.handled for process in kernel.processes]
