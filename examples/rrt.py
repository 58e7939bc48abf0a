"""Plan a trip through a city with RRT, and drive it. Usage: python rrt.py [CITY_FOLDER]"""

import sys

import gymnasium as gym

from dreamland.agents.planning import Budget, Problem, Rrt
from dreamland.agents.walking import Follower

city = sys.argv[1] if len(sys.argv) > 1 else 0  # a seed gives a made-up city

with gym.make("DreamlandCityNav-v0", city=city, channels=()) as env:

    def pose():
        return (*env.unwrapped.ego.position[:2], env.unwrapped.ego.heading)

    env.reset(seed=0)
    problem = Problem(env.unwrapped.free_space, start=pose(), goal=env.unwrapped.goal, radius=0.5)
    path = Rrt().plan(problem, Budget(seconds=1), seed=0).path
    if path is None:
        sys.exit("No path was found in time.")
    follower = Follower(path)
    done = False
    while not done:
        _, _, terminated, truncated, info = env.step(follower.action(pose()))
        done = terminated or truncated
print(f"arrived: {info['success']}, after {info['travelled']:.0f} m, with an SPL of {info['spl']:.2f}")
