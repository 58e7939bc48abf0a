import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter1d

from dreamland.agents import expert_action
from dreamland.simulators.traffic.car import CAR, DT, TOP_SPEED, advance, steering_for, throttle_for

WINDOW = 50  # steps in five seconds
WIDE_ROAD = {"type": "block_sequence", "config": "S", "lane_num": 5, "lane_width": 10.0, "exit_length": 1000}
# This model has the middle engine on every map, and a brake of 150 where the middle one has 130.
FIXED_CAR = {"vehicle_model": "static_default"}
STRONGER_BRAKE = 150 / 130
controls = st.floats(-1, 1)


def new_car(speed=0.0):
    car = np.zeros(1, CAR).view(np.recarray)[0]
    car.speed = speed
    return car


def drive_metadrive(env, scenario, policy, steps):
    """The actions (T, 2), and the ego's x, y, heading and speed (T + 1, 4), up to the end of the episode."""
    env.reset(seed=0, options={"scenario": scenario})
    actions = []
    egos = [env.unwrapped.simulator.actors([0])[0, 0]]
    for step in range(steps):
        action = np.asarray(policy(step, egos[-1]), np.float32)
        if env.step(action)[2]:
            break
        actions.append(action)
        egos.append(env.unwrapped.simulator.actors([0])[0, 0])
    return np.array(actions, float), np.array([[ego[key] for key in ("x", "y", "heading", "speed")] for ego in egos])


def errors_after_five_seconds(actions, path):
    """For windows two seconds apart, the gap between the two cars at the end, over the distance driven."""
    actions = actions * np.where(actions[:, 1:] < 0, [1, STRONGER_BRAKE], 1)
    errors = []
    for start in range(0, len(actions) - WINDOW, 20):
        car = new_car()
        for step in range(max(start - 10, 0), start + WINDOW):
            if step <= start:  # held to MetaDrive's path at first, so that it gains the slip and the yaw rate
                car.x, car.y, car.heading, car.speed = path[step]
            advance(car, *actions[step])
        driven = np.hypot(*np.diff(path[start : start + WINDOW + 1, :2], axis=0).T).sum()
        if driven > 5:
            errors.append(np.hypot(*(path[start + WINDOW, :2] - [car.x, car.y])) / driven)
    return errors


def test_the_experts_actions_end_where_they_do_in_metadrive(make):
    env = make(channels=("state",), vehicle_config=FIXED_CAR)
    errors = []
    for scenario in (2000, 2001, 2002):
        errors += errors_after_five_seconds(*drive_metadrive(env, scenario, lambda *_: expert_action(env), 300))
    assert len(errors) > 25
    assert max(errors) < 0.05


def test_smooth_random_actions_end_where_they_do_in_metadrive(make):
    env = make(
        channels=("state",),
        vehicle_config=FIXED_CAR,
        map_config=WIDE_ROAD,
        traffic_density=0,
        on_continuous_line_done=False,
    )
    errors = []
    for seed in range(4):
        wheel, pedal = 4 * gaussian_filter1d(np.random.default_rng(seed).normal(size=(2, 200)), 6)

        def wander(step, ego, wheel=wheel, pedal=pedal):
            gentle = min(14 / max(ego["speed"], 1) ** 2, 1)  # the steering that turns at about 4 m/s²
            steering = gentle * np.clip(0.6 * wheel[step] - 0.8 * ego["heading"] - 0.02 * (ego["y"] - 20), -1, 1)
            throttle = np.clip(0.3 + 0.5 * pedal[step], -1, 1)
            return steering, max(throttle, 0.3 * throttle)

        errors += errors_after_five_seconds(*drive_metadrive(env, 0, wander, 200))
    assert len(errors) > 20
    assert max(errors) < 0.05


@given(controls, st.floats(-1, 0))
def test_a_car_at_rest_stays_there_without_throttle(steering, throttle):
    car = new_car()
    advance(car, steering, throttle)
    assert car.tolist() == (0,) * len(CAR)


@given(st.floats(0, TOP_SPEED), st.lists(st.tuples(controls, controls), min_size=1, max_size=8))
def test_no_driving_reverses_the_car_or_keeps_the_brake_from_stopping_it(speed, actions):
    car = new_car(speed)
    for steering, throttle in actions:
        for _ in range(10):
            advance(car, steering, throttle)
            assert 0 <= car.speed < TOP_SPEED + 0.5
            assert abs(car.slip) <= np.pi / 2
    for _ in range(50):
        advance(car, actions[0][0], -0.5)
    assert car.speed == 0
    assert car.yaw_rate == 0


def test_grip_limits_a_fast_turn():
    car = new_car(20.0)
    for _ in range(10):
        advance(car, 0.3, 0.3)
    assert car.yaw_rate == pytest.approx(0.48, abs=0.06)  # MetaDrive's; tyres that never slid would give 1.68


@pytest.mark.parametrize(("speed", "radius"), [(1, 4.5), (3, 6), (5, -8), (8, 20), (14, -60), (20, 200)])
def test_steering_for_a_curvature_drives_it(speed, radius):
    car = new_car(speed)
    for _ in range(40):
        advance(car, steering_for(1 / radius, car.speed), throttle_for(5 * (speed - car.speed), car.speed))
    assert car.speed / car.yaw_rate == pytest.approx(radius, rel=0.04)


@pytest.mark.parametrize("acceleration", [-14, -11, -8, -3, -0.1, 0, 0.1, 2.5])
def test_throttle_for_an_acceleration_gives_it(acceleration):
    car = new_car(10.0)
    advance(car, 0.0, throttle_for(acceleration, car.speed))
    assert (car.speed - 10) / DT == pytest.approx(acceleration, abs=0.01)
