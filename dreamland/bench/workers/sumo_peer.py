"""libsumo on a grid of streets about as large as the made-up city, with steps of 0.1 s.

It computes car following, lane changes, right of way, signals, and people on pavements and crossings. It has no driven
car, lidar, observation or reward, and no positions are read from it.
"""

import itertools
import random
import subprocess
import tempfile
import time
from pathlib import Path

import libsumo
import sumo

_GRID = (
    *("--grid", "--grid.number", "7", "--grid.length", "100"),
    *("--default.lanenumber", "2", "--tls.guess", "--sidewalks.guess", "--crossings.guess"),
)
_WARM_UP = 600  # steps, in which the first vehicles enter and spread out
_TOP_UP_EVERY = 10  # steps
_TRIPS = 200  # that are planned beforehand, for all to choose from


class Worker:
    def open(self, vehicles: int, people: int) -> None:
        self._vehicles = vehicles
        self._people = people
        self._random = random.Random(0)
        self._names = map(str, itertools.count())
        with tempfile.TemporaryDirectory() as folder:
            network = str(Path(folder, "grid.net.xml"))
            subprocess.run([Path(sumo.SUMO_HOME, "bin", "netgenerate"), *_GRID, "-o", network], check=True)
            options = ["--step-length", "0.1", "--xml-validation", "never", "--no-step-log", "--no-warnings"]
            libsumo.start(["sumo", "--net-file", network, *options])
        streets = [edge for edge in libsumo.edge.getIDList() if not edge.startswith(":")]  # ":" marks a junction's
        self._trips = [libsumo.simulation.findRoute(*self._random.sample(streets, 2)).edges for _ in range(_TRIPS)]
        for number, trip in enumerate(self._trips):
            libsumo.route.add(str(number), trip)
        self.cpu_seconds(_WARM_UP)

    def _top_up(self) -> None:
        """Replace those who have arrived."""
        waiting = len(libsumo.simulation.getPendingVehicles())
        for _ in range(self._vehicles - libsumo.vehicle.getIDCount() - waiting):
            libsumo.vehicle.add(next(self._names), str(self._random.randrange(_TRIPS)), departLane="best")
        for _ in range(self._people - libsumo.person.getIDCount()):
            name = next(self._names)
            trip = self._random.choice(self._trips)
            libsumo.person.add(name, trip[0], pos=0)
            libsumo.person.appendWalkingStage(name, trip, arrivalPos=0)

    def population(self) -> tuple[int, int]:
        """The vehicles and the people that are on the streets."""
        return libsumo.vehicle.getIDCount(), libsumo.person.getIDCount()

    def cpu_seconds(self, steps: int) -> float:
        """For that many steps."""
        start = time.process_time()
        for step in range(steps):
            if step % _TOP_UP_EVERY == 0:
                self._top_up()
            libsumo.simulationStep()
        return time.process_time() - start
