"""D8 flow routing on a regular grid."""

import heapq

import numpy as np

NEIGHBOURS = [(-1, -1), (-1, 0), (-1, 1), (0, -1), (0, 1), (1, -1), (1, 0), (1, 1)]


def fill_depressions(dem, epsilon=1e-4):
    """Priority flood: raise pits until every cell drains to the edge of the map."""
    rows, cols = dem.shape
    filled = dem.copy()
    visited = np.ones(dem.shape, dtype=bool)
    visited[1:-1, 1:-1] = False
    queue = [(filled[i, j], i, j) for i, j in np.argwhere(visited).tolist()]
    heapq.heapify(queue)
    while queue:
        level, i, j = heapq.heappop(queue)
        for di, dj in NEIGHBOURS:
            ni, nj = i + di, j + dj
            if 0 <= ni < rows and 0 <= nj < cols and not visited[ni, nj]:
                visited[ni, nj] = True
                filled[ni, nj] = max(filled[ni, nj], level + epsilon)
                heapq.heappush(queue, (filled[ni, nj], ni, nj))
    return filled


def flow_directions(dem):
    """Flat index of each cell's steepest downhill neighbour; -1 on the edge."""
    rows, cols = dem.shape
    receiver = np.full(dem.shape, -1)
    for i in range(1, rows - 1):
        for j in range(1, cols - 1):
            steepest = 0.0
            for di, dj in NEIGHBOURS:
                drop = (dem[i, j] - dem[i + di, j + dj]) / (di * di + dj * dj) ** 0.5
                if drop > steepest:
                    steepest = drop
                    receiver[i, j] = (i + di) * cols + j + dj
    return receiver


def highest_first(dem):
    return np.argsort(dem, axis=None)[::-1]


def accumulate(dem, receiver):
    """Number of cells that drain through each cell."""
    downstream = receiver.ravel()
    cells = np.ones(dem.size, dtype=int)
    for cell in highest_first(dem):
        if downstream[cell] >= 0:
            cells[downstream[cell]] += cells[cell]
    return cells.reshape(dem.shape)


def strahler_order(dem, receiver, channels):
    order = np.zeros(dem.size, dtype=int)
    tributaries = {}
    for cell in highest_first(dem):
        if not channels.flat[cell]:
            continue
        incoming = tributaries.get(cell, [1])
        top = max(incoming)
        order[cell] = top + 1 if incoming.count(top) > 1 else top
        tributaries.setdefault(receiver.flat[cell], []).append(order[cell])
    return order.reshape(dem.shape)
