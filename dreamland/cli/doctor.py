"""`dreamland doctor`."""

import argparse
import platform
from importlib import metadata

import dreamland
from dreamland.cli import arguments
from dreamland.core.errors import SimulatorError

_EXTRAS = {
    "rl": ("stable-baselines3", "tensorboard"),
    "train": ("torch", "accelerate", "datasets"),
    "evaluate": ("transformers", "torch-fidelity"),
    "diffusion": ("diffusers", "transformers", "peft", "torchvision"),
    "city": ("osmium", "pyproj", "osmnx", "trimesh", "xatlas"),
    "nav": ("pybullet", "ompl", "pyrvo", "matplotlib"),
    "vlm": ("transformers", "peft", "torchvision", "num2words"),
    "vqa": ("transformers", "peft", "accelerate", "pyarrow", "scikit-learn"),
    "minari": ("minari", "h5py", "pyarrow"),
    "multiagent": ("pettingzoo",),
    "ray": ("ray",),
    "video": ("cosmos-guardrail",),
    "cuda": ("torch", "numba-cuda"),
    "bench": ("moderngl",),
}


def add_to(commands: arguments.Commands) -> None:
    parser = arguments.command(commands, "doctor", "Say what is installed and in use.", run)
    parser.add_argument("--python", help="the interpreter that has MetaDrive")
    parser.add_argument("--metaurban-python", help="the interpreter that has MetaUrban")


def _version(package: str) -> str:
    try:
        return f"{package} {metadata.version(package)}"
    except metadata.PackageNotFoundError:
        return f"{package} missing"


def _print_devices() -> None:
    from dreamland.renderers import devices

    for work, problem in (("Networks run", devices.cuda_problem()), ("Frames are drawn", devices.raster_problem())):
        print(f"{work} on the CPU, since {problem}." if problem else f"{work} on cuda:0.")
    print(f"Cores: {devices.cpu_count()}")


def run(parsed: argparse.Namespace) -> int:
    from dreamland.renderers.realtime import weights_file
    from dreamland.simulators.metadrive.engine import METADRIVE, MetaDriveEngine, has_metadrive
    from dreamland.simulators.metaurban.engine import METAURBAN, MetaUrbanEngine

    print(f"Dreamland {dreamland.__version__}, Python {platform.python_version()}")
    print("Base:", ", ".join(map(_version, ("gymnasium", "numba", "numpy", "shapely"))))
    for extra, packages in _EXTRAS.items():
        print(f"Extra {extra!r}:", ", ".join(map(_version, packages)))
    _print_devices()
    weights = weights_file.read_weights(weights_file.SHIPPED)
    print(f"Real-time generator: {sum(array.size for array in weights.values()):,} weights")
    try:
        MetaUrbanEngine({}, python=parsed.metaurban_python).close()
        print(f"MetaUrban: works in {METAURBAN.find_python(parsed.metaurban_python)}")
    except (OSError, ModuleNotFoundError, SimulatorError) as error:
        print(f"MetaUrban, which is optional: not working. {error}")
    if not has_metadrive(parsed.python):
        print(f"MetaDrive, which only DreamlandDrive-v0 needs: not installed. {METADRIVE.how_to_get_it}")
        return 0
    try:
        MetaDriveEngine({}, python=parsed.python).close()
    except (OSError, ModuleNotFoundError, SimulatorError) as error:
        print(f"MetaDrive: not working. {error}")
        return 1
    print(f"MetaDrive: works in {METADRIVE.find_python(parsed.python)}")
    return 0
