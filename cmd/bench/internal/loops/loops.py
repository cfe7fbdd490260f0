#!/usr/bin/env python3
"""The work of the Go files beside this one, as it is written in Python.

    loops.py NAME    prints the workload's answer and its seconds
"""
import functools
import heapq
import math
import queue
import sys
import threading
import time
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any


class Generator:
    def __init__(self, state: int) -> None:
        self.state = state

    def below(self, n: int) -> int:
        self.state = (self.state * 1664525 + 1013904223) & 0xFFFFFFFF
        return (self.state >> 8) % n

    def word(self, letters: int) -> str:
        return "".join([chr(97 + self.below(letters)) for _ in range(2 + self.below(8))])


class Body:
    __slots__ = ("m", "vx", "vy", "vz", "x", "y", "z")

    def __init__(self, f: float) -> None:
        self.x, self.y, self.z, self.vx, self.vy, self.vz, self.m = f, f * 2, -f, 0.1 * f, 0.0, 0.05, 1 + f


def nbody() -> int:
    bodies = [Body(float(i)) for i in range(5)]
    for _ in range(20000):
        for i, a in enumerate(bodies):
            for b in bodies[i + 1:]:
                dx, dy, dz = a.x - b.x, a.y - b.y, a.z - b.z
                d = dx * dx + dy * dy + dz * dz + 0.01
                k = 0.001 / (d * math.sqrt(d))
                a.vx -= dx * b.m * k
                a.vy -= dy * b.m * k
                a.vz -= dz * b.m * k
                b.vx += dx * a.m * k
                b.vy += dy * a.m * k
                b.vz += dz * a.m * k
        for b in bodies:
            b.x += 0.001 * b.vx
            b.y += 0.001 * b.vy
            b.z += 0.001 * b.vz
    return int(1e6 * bodies[0].x)


def fib(n: int = 29) -> int:
    return n if n < 2 else fib(n - 1) + fib(n - 2)


def sieve() -> int:
    n = 2000000
    composite, count = [False] * n, 0
    for i in range(2, n):
        if not composite[i]:
            count += 1
            for j in range(2 * i, n, i):
                composite[j] = True
    return count


def words() -> int:
    parts: list[str] = []
    s = 1
    for _ in range(300000):
        s = (s * 1664525 + 1013904223) & 0xFFFFFFFF
        parts += chr(97 + (s >> 24) % 26), chr(97 + (s >> 16) % 26), " "
    counts: dict[str, int] = {}
    for word in "".join(parts).split():
        counts[word] = counts.get(word, 0) + 1
    return len(counts)


def sort() -> int:
    xs, s = [], 7
    for _ in range(50000):
        s = (s * 1664525 + 1013904223) & 0xFFFFFFFF
        xs.append(s >> 8)
    compare: Callable[[int, int], int] = lambda a, b: a - b  # noqa: E731
    xs.sort(key=functools.cmp_to_key(compare))
    return xs[len(xs) // 2]


class Tree:
    __slots__ = ("left", "right")

    def __init__(self, left: Any = None, right: Any = None) -> None:
        self.left, self.right = left, right

    def size(self) -> Any:
        return 1 if self.left is None else 1 + self.left.size() + self.right.size()


def grow(depth: int) -> Tree:
    return Tree() if depth == 0 else Tree(grow(depth - 1), grow(depth - 1))


def tree() -> Any:
    return grow(17).size()


def bpe() -> int:
    g = Generator(1)
    tokens = [letter for _ in range(3000) for letter in (g.word(12) + " ").encode()]
    for new in range(256, 296):
        counts = Counter(pairwise(tokens))
        left, right = max(counts, key=lambda pair: (counts[pair], pair))
        merged, i = [], 0
        while i < len(tokens):
            if i + 1 < len(tokens) and tokens[i] == left and tokens[i + 1] == right:
                merged.append(new)
                i += 2
            else:
                merged.append(tokens[i])
                i += 1
        tokens = merged
    return len(tokens)


@dataclass(slots=True)
class Vector:
    x: float
    y: float

    def __add__(self, other: "Vector") -> "Vector":
        return Vector(self.x + other.x, self.y + other.y)

    def __sub__(self, other: "Vector") -> "Vector":
        return Vector(self.x - other.x, self.y - other.y)

    def __mul__(self, k: float) -> "Vector":
        return Vector(self.x * k, self.y * k)

    def length(self) -> float:
        return math.hypot(self.x, self.y)


@dataclass(slots=True)
class Particle:
    position: Vector
    velocity: Vector


def physics() -> int:
    dt = 0.01
    chain = [Particle(Vector(i, 0), Vector(0, 0)) for i in range(100)]
    for _ in range(500):
        for a, b in pairwise(chain):
            offset = b.position - a.position
            impulse = offset * (50 * dt * (1 - 1 / offset.length()))
            a.velocity += impulse
            b.velocity = b.velocity - impulse + Vector(0, -dt)
        for p in chain[1:]:
            p.position += p.velocity * dt
    return int(-1000 * chain[5].position.y)


def editdistance() -> int:
    g, a, b = Generator(2), "", ""
    for _ in range(130):
        a, b = a + g.word(4), b + g.word(4)
    table = [[i] + [0] * len(b) for i in range(len(a) + 1)]
    table[0] = list(range(len(b) + 1))
    for i in range(1, len(a) + 1):
        for j in range(1, len(b) + 1):
            cost = 0 if a[i - 1] == b[j - 1] else 1
            table[i][j] = min(table[i - 1][j] + 1, table[i][j - 1] + 1, table[i - 1][j - 1] + cost)
    return table[-1][-1]


@dataclass(slots=True)
class Number:
    value: float

    def evaluate(self, variables: dict[str, float]) -> float:
        return self.value


@dataclass(slots=True)
class Variable:
    name: str

    def evaluate(self, variables: dict[str, float]) -> float:
        return variables[self.name]


@dataclass(slots=True)
class Binary:
    operator: str
    left: "Expression"
    right: "Expression"

    def evaluate(self, variables: dict[str, float]) -> float:
        x, y = self.left.evaluate(variables), self.right.evaluate(variables)
        if self.operator == "+":
            return x + y
        if self.operator == "-":
            return x - y
        return x * y


Expression = Number | Variable | Binary


def random_expression(g: Generator, depth: int) -> Expression:
    if depth > 0:
        return Binary("+-*"[g.below(3)], random_expression(g, depth - 1), random_expression(g, depth - 1))
    return Number(g.below(10) / 10) if g.below(2) == 0 else Variable("xy"[g.below(2)])


def count_variables(e: Expression) -> int:
    if isinstance(e, Variable):
        return 1
    if isinstance(e, Binary):
        return count_variables(e.left) + count_variables(e.right)
    return 0


def evaluator() -> int:
    e = random_expression(Generator(3), 8)
    return sum((e.evaluate({"x": i / 800, "y": 0.5}) > 0) + count_variables(e) for i in range(800))


def lines() -> int:
    g = Generator(4)
    text = "".join([f"{i}, city{g.below(50)}, {g.below(100)}.{g.below(10)}\n" for i in range(50000)])
    totals: dict[str, float] = defaultdict(float)
    for line in text.splitlines():
        number, city, amount = line.split(",")
        if int(number) % 10 != 0:
            totals[city.strip().upper()] += float(amount)
    return int(totals["CITY7"])


def heap() -> int:
    nodes, g = 20000, Generator(5)
    edges = [[(g.below(nodes), 1 + g.below(100)) for _ in range(5)] for _ in range(nodes)]
    distances = [0] + [sys.maxsize] * (nodes - 1)
    total, pending = 0, [(0, 0)]
    while pending:
        distance, node = heapq.heappop(pending)
        if distance > distances[node]:
            continue
        total += distance
        for to, length in edges[node]:
            if distance + length < distances[to]:
                distances[to] = distance + length
                heapq.heappush(pending, (distance + length, to))
    return total


class Parser:
    def __init__(self, text: str) -> None:
        self.text, self.offset = text, 0

    def peek(self) -> str:
        while self.text[self.offset] == " ":
            self.offset += 1
        return self.text[self.offset]

    def accept(self, c: str) -> bool:
        if self.peek() != c:
            return False
        self.offset += 1
        return True

    def value(self) -> Any:
        if self.accept("{"):
            members = {}
            while not self.accept("}"):
                key = self.value()
                self.accept(":")
                members[key] = self.value()
                self.accept(",")
            return members
        if self.accept("["):
            items = []
            while not self.accept("]"):
                items.append(self.value())
                self.accept(",")
            return items
        if self.accept('"'):
            start = self.offset
            self.offset = self.text.index('"', start) + 1
            return self.text[start:self.offset - 1]
        start = self.offset
        while self.text[self.offset] in "0123456789.":
            self.offset += 1
        return float(self.text[start:self.offset])


def json() -> int:
    record = '{"name": "a sample", "scores": [1.5, 20, 300.25], "owner": {"id": 12345, "tags": ["x", "y"]}}, '
    return int(sum(sum(item["scores"]) for item in Parser("[" + record * 5000 + "]").value()))


def collatz_steps(n: int) -> int:
    steps = 0
    while n != 1:
        n = n // 2 if n % 2 == 0 else 3 * n + 1
        steps += 1
    return steps


def pool() -> int:
    jobs: queue.Queue[tuple[int, int]] = queue.Queue(16)
    results: queue.Queue[int] = queue.Queue(16)

    def work() -> None:
        while True:
            number, start = jobs.get()
            results.put(number + collatz_steps(start))

    def feed() -> None:
        for number in range(20000):
            jobs.put((number, 1 + number % 50))

    for target in [work] * 4 + [feed]:
        threading.Thread(target=target, daemon=True).start()
    return sum(results.get() for _ in range(20000))


def maze() -> int:
    size, g = 300, Generator(6)
    walls = {(g.below(size), g.below(size)) for _ in range(size * size // 5)}
    start, total = (size // 2, size // 2), 0
    steps, frontier = {start: 0}, deque([start])
    while frontier:
        x, y = p = frontier.popleft()
        total += steps[p]
        for dx, dy in (1, 0), (0, 1), (-1, 0), (0, -1):
            step = x + dx, y + dy
            if 0 <= step[0] < size and 0 <= step[1] < size and step not in walls and step not in steps:
                steps[step] = steps[p] + 1
                frontier.append(step)
    return total


def naturals(n: int) -> Iterator[int]:
    yield from range(n)


def keep_if(values: Iterable[int], keep: Callable[[int], bool]) -> Iterator[int]:
    return (v for v in values if keep(v))


def transform(values: Iterable[int], f: Callable[[int], int]) -> Iterator[int]:
    return (f(v) for v in values)


def iterators() -> int:
    total = 0
    for square in transform(keep_if(naturals(500000), lambda n: n % 3 != 0), lambda n: n * n):
        total += square % 1000
    return total


@dataclass(slots=True)
class Row:
    name: str
    group: int
    score: float


def rows() -> int:
    g = Generator(7)
    table = [Row(g.word(26), g.below(20), g.below(1000) / 10) for _ in range(30000)]
    table.sort(key=lambda r: (r.group, -r.score, r.name))
    return sum(i * len(r.name) for i, r in enumerate(table))


class Account:
    def __init__(self, balance: int) -> None:
        self.lock, self.balance = threading.Lock(), balance

    def change(self, amount: int) -> None:
        with self.lock:
            if self.balance + amount < 0:
                raise ValueError("overdrawn")
            self.balance += amount


def accounts() -> int:
    g, refused = Generator(8), 0
    everyone = [Account(500) for _ in range(100)]
    for _ in range(100000):
        source, target, amount = everyone[g.below(100)], everyone[g.below(100)], g.below(100)
        try:
            source.change(-amount)
            target.change(amount)
        except ValueError:
            refused += 1
    return refused


if __name__ == "__main__":
    workload = globals()[sys.argv[1].lower()]
    started = time.perf_counter()
    answer = workload()
    print(answer, time.perf_counter() - started)
