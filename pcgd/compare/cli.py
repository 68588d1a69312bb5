"""The `pcgd-compare` command."""

# Help and mistakes should not wait for torch.
__lazy_modules__ = ["pcgd.compare.contest", "pcgd.compare.rules", "pcgd.console", "pcgd.settings.user_code"]

import argparse
import shlex

from pcgd.compare.contest import hold
from pcgd.compare.rules import read_rules
from pcgd.console import draw_without_a_screen, plain_console
from pcgd.errors import one_line_exits
from pcgd.settings.folders import config_dir_arguments, using_config_dirs
from pcgd.settings.user_code import forget

_EXAMPLES = """\
keys: those of pcgd; trials, shortlist and tuning_seeds; <experiment>.<key> for one of several experiments

examples:
  pcgd-compare experiment=svhn 'methods=[sgd,pcgd,adam]'
  pcgd-compare experiment=svhn,caffe 'methods=[sgd,nag]' trials=8 svhn.dataset.path=~/data/svhn
  pcgd-compare 'methods=[sgd,adam]' 'method.adam.search_space.lr={log:[1e-4,1e-1]}'
"""


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        prog="pcgd-compare",
        description="Tune each method with the same number of trials, then compare the winners on fresh seeds.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("overrides", nargs="*", metavar="key=value")
    parser.add_argument("--config-dir", action="append", default=[], metavar="DIR", help="as for pcgd")
    parser.add_argument("--show-spaces", action="store_true", help="print each method's search space and stop")
    parsed = parser.parse_intermixed_args(arguments)
    with one_line_exits("pcgd-compare"), using_config_dirs(parsed.config_dir):
        rules = read_rules(parsed.overrides)
        if parsed.show_spaces:
            print(rules.spaces_text(), end="")
        else:
            draw_without_a_screen()
            forget()
            hold(rules, shlex.join(["pcgd-compare", *config_dir_arguments(), *parsed.overrides]), plain_console())
