"""Building Dask tasks that read overlapping boxes of one array."""

import uuid
from collections.abc import Callable, Sequence
from itertools import product
from operator import getitem
from typing import Any

import dask.array as da
import numpy as np
from dask._task_spec import convert_legacy_graph
from dask.array.core import concatenate3
from dask.core import flatten
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import Alias, DataNode, List, Task, TaskRef

from contourfit.images.image import Box


class Graph:
    """Tasks on top of `planes`, which has its channels first, and of other arrays."""

    def __init__(self, planes: da.Array, *others: da.Array) -> None:
        self._planes, self._token = planes, uuid.uuid4().hex
        self._inputs: list[Any] = [planes, *others]
        self._edges = [np.cumsum([0, *sizes]) for sizes in planes.chunks]
        self._layer: dict[Any, Any] = {}
        nodes = convert_legacy_graph(dict(planes.dask.cull(set(flatten(planes.__dask_keys__())))))
        self._uncopied = {key: x for key, x in nodes.items() if not isinstance(x, DataNode)}
        self._copies: dict[Any, Any] = {}

    def add(self, name: str, function: Callable[..., Any], *arguments: Any) -> TaskRef:
        key = (f"{name}-{self._token}", len(self._layer))
        self._layer[key] = Task(key, function, *arguments)
        return TaskRef(key)

    def read(self, box: Box, *, again_after: TaskRef | None = None) -> Task:
        """An argument that holds all channels of a box.

        With `again_after`, its chunks are made afresh, and not before that task is done. Dask
        would otherwise keep them in memory from their first use.
        """
        spans = (slice(0, len(self._planes)), *box)

        def nest(index: tuple[int, ...], cuts: Box) -> Any:
            if len(index) == len(spans):
                key = (self._planes.name, *index)
                source = key if again_after is None else self._copy(key, again_after)
                return Task(None, getitem, TaskRef(source), cuts)
            edges, span = self._edges[len(index)], spans[len(index)]
            parts = []
            for at in np.flatnonzero((edges[:-1] < span.stop) & (edges[1:] > span.start)).tolist():
                cut = slice(max(span.start - edges[at], 0), span.stop - edges[at])
                parts.append(nest((*index, at), (*cuts, cut)))
            return List(*parts)

        return Task(None, concatenate3, nest((), ()))

    def array(
        self, blocks: Sequence[TaskRef], chunks: tuple[tuple[int, ...], ...], dtype: type
    ) -> da.Array:
        """The array of these blocks, which are in C order."""
        name = f"tiles-{self._token}"
        keys: Any = product([name], *(range(len(sizes)) for sizes in chunks))
        aliases = {key: Alias(key, block.key) for key, block in zip(keys, blocks, strict=True)}
        graph = HighLevelGraph.from_collections(name, self._layer | aliases, self._inputs)
        return da.Array(graph, name, chunks, meta=np.empty((0,) * len(chunks), dtype))

    def _copy(self, key: Any, gate: TaskRef) -> Any:
        """Copy the tasks behind a key that are not copied yet, and return its new key.

        `dask.graph_manipulation.bind` is meant for this, but leaves `Task` objects as they are.
        """
        pending, found = [key], {}
        while pending:
            if (old := pending.pop()) in self._uncopied:
                found[old] = self._uncopied.pop(old)
                self._copies[old] = (f"read-{self._token}", len(self._copies))
                pending += found[old].dependencies
        for old, task in found.items():
            new = self._copies[old]
            inputs = {k: self._copies[k] for k in task.dependencies if k in self._copies}
            self._layer[new] = (
                task.substitute(inputs, key=new) if inputs else Task(new, _first, task, gate)
            )
        return self._copies.get(key, key)


def _first(value: object, _: object) -> object:
    return value
