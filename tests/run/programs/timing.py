"""The programs' own clock, against which the profiler's figures are checked.

Import it straight after torch: the set-up is timed from here, and so includes later imports.
"""

import json
import time
from collections import Counter


class TrainingTimes:
    """Divides a training run's time. Each `end_` call accounts for the time since the last."""

    def __init__(self):
        self.last = time.perf_counter()
        self.totals = Counter()
        self.phases_us = Counter()

    def lap(self):
        began, self.last = self.last, time.perf_counter()
        return 1e6 * (self.last - began)

    def end_setup(self):
        self.totals.update(setup_us=self.lap())

    def end_phase(self, name):
        time_us = self.lap()
        self.phases_us[name] += time_us
        self.totals.update(step_us=time_us)

    def end_other_work(self):
        """For work that is part of the step, but of no phase."""
        self.totals.update(step_us=self.lap())

    def end_step(self):
        self.totals.update(steps=1, step_us=self.lap())

    def end_validation(self):
        self.totals.update(validation_passes=1, validation_us=self.lap())

    def end_checkpoint(self):
        self.totals.update(checkpoints=1, checkpoint_us=self.lap())

    def print_truth(self, calls_per_batch, training_batches, validation_batches):
        def calls(batches):
            return {name: count * batches for name, count in calls_per_batch.items()}

        steps = self.totals["steps"]
        truth = {
            **self.totals,
            "step_us": self.totals["step_us"] / steps,
            "phases_us": {name: time_us / steps for name, time_us in self.phases_us.items()},
            "operators": calls(training_batches),
            "validation_operators": calls(validation_batches),
        }
        print(json.dumps(truth), flush=True)


times = TrainingTimes()
