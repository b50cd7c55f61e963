"""Time `wmenv check` from start to exit: python benchmarks/conformance.py"""

from pathlib import Path

from timing import measure_command

CUSTOM_MODEL = f"{Path(__file__).parents[1] / 'demos' / 'own_model.py'}:Slide"
ARGUMENTS = {
    "sim at 416x240": ["sim"],
    "sim at 1312x768": ["sim", "--set", "width=1312", "--set", "height=768"],
    "a custom model, in a worker": [CUSTOM_MODEL],
}

if __name__ == "__main__":
    measure_command("check", "sim", "--keys", "W")  # fills numba's cache
    print(f"{'wmenv check':28}{'seconds':>9}{'CPU':>7}{'peak MB':>9}")
    for name, arguments in ARGUMENTS.items():
        print("{:28}{:9.1f}{:7.1f}{:9.0f}".format(name, *measure_command("check", *arguments)))
