"""A Dask preload script: the worker's process dies on any task that holds a point with eta = 0.7."""

import os

from learndyn.execution import worker


def dask_setup(dask_worker):
    evaluate = worker.evaluate

    def fatal(task, checkpoints):
        if any(point.eta == 0.7 for call in task.calls for point in call.points):
            os._exit(1)
        return evaluate(task, checkpoints)

    worker.evaluate = fatal
