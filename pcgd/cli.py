"""The `pcgd` command."""

# Help and mistakes should not wait for torch.
__lazy_modules__ = ["pcgd.console", "pcgd.launch", "pcgd.settings.experiments", "pcgd.settings.user_code"]

import argparse

from pcgd import __version__
from pcgd.console import draw_without_a_screen, plain_console
from pcgd.errors import one_line_exits
from pcgd.launch import launch
from pcgd.settings.experiments import read_experiments
from pcgd.settings.folders import VARIABLE, using_config_dirs
from pcgd.settings.library import GROUPS, choices
from pcgd.settings.user_code import forget

_EXAMPLES = """\
examples:
  pcgd experiment=demo
  pcgd experiment=cifar10 scale=0.05 pcgd.predict_every=300 'methods=[sgd,pcgd]'
  pcgd experiment=svhn method.nag.lr=5e-4 dataset.path=~/data/svhn out=results/mine
  pcgd -m experiment=svhn solver.lr=0.0005,0.001,0.002
  pcgd --config-dir my_configs experiment=mine
"""


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        prog="pcgd",
        description="Train optimizers side by side over paired seeds, then draw their figures and tables.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        add_help=False,  # the help lists the choices of every --config-dir, wherever that is typed
    )
    parser.add_argument("overrides", nargs="*", metavar="key=value", help="any key that --show-config lists")
    parser.add_argument("-h", "--help", action="store_true", help="show this help and stop")
    parser.add_argument("-m", "--multirun", action="store_true", help="sweep over values given as a,b")
    parser.add_argument(
        "--config-dir",
        action="append",
        default=[],
        metavar="DIR",
        help=f"add your own configs and the modules beside them; may be repeated, or set as {VARIABLE}",
    )
    parser.add_argument("--show-config", action="store_true", help="print the resolved settings and stop")
    parser.add_argument("--version", action="version", version=f"pcgd {__version__}")
    parsed = parser.parse_intermixed_args(arguments)
    with one_line_exits("pcgd"), using_config_dirs(parsed.config_dir):
        if parsed.help:
            print(f"{parser.format_help()}\nchoices:\n{_choices()}\n{_EXAMPLES}", end="")
            parser.exit()
        experiments = read_experiments(parsed.overrides, parsed.multirun)
        if parsed.show_config:
            print("---\n".join(experiment.config_yaml for experiment in experiments), end="")
        else:
            draw_without_a_screen()
            forget()
            launch(experiments, plain_console())


def _choices() -> str:
    groups = {group: choices(group) for group in GROUPS} | {"methods": choices("method")}
    return "".join(f"  {key:<12}{', '.join(names)}\n" for key, names in groups.items())
