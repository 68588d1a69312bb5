"""The `pcgd-import` command."""

__lazy_modules__ = ["pcgd.caffe.configs", "pcgd.caffe.solver"]

import argparse
import re
import shlex
from pathlib import Path

from pcgd.caffe.configs import OWN_DATA, dataset_of, write_configs
from pcgd.caffe.fields import Findings
from pcgd.caffe.solver import read_recipe
from pcgd.errors import one_line_exits, require
from pcgd.settings.folders import CONFIGS
from pcgd.store.files import typed_path


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        prog="pcgd-import", description="Write the configs for a Caffe solver and its net."
    )
    parser.add_argument(
        "solvers", nargs="+", type=typed_path, metavar="solver", help="a solver, then any that resume it at lower rates"
    )
    parser.add_argument(
        "--config-dir", type=typed_path, default="my_configs", metavar="DIR", help="where to write (%(default)s)"
    )
    parser.add_argument("--name", help="of the experiment and the net (from the solver's file name)")
    parsed = parser.parse_intermixed_args(arguments)
    with one_line_exits("pcgd-import"):
        findings = Findings()
        recipe = read_recipe(parsed.solvers, findings)
        name = _default_name(parsed.solvers[0]) if parsed.name is None else parsed.name
        require(bool(re.fullmatch(r"\w[\w-]*", name)), "--name", name, "must be letters, digits, _ and -")
        files = write_configs(recipe, parsed.config_dir, name)
        command = ["pcgd", f"--config-dir={parsed.config_dir}", f"experiment={name}"]
        if (dataset := dataset_of(recipe)) == OWN_DATA:
            command.append("dataset.path=IMAGES")
            data = "give a folder with train/<class>/ and test/<class>/ as IMAGES"
        else:
            data = f"by its name it is dataset={dataset}"
        for net in dict.fromkeys(findings.nets):
            print(f"Net: {net}")
        print(f"Data: {recipe.chain.source} is not read; {data}")
        if recipe.chain.window:
            print("Crops: give the size of the database's images as dataset.size, unless yours have it already")
            if recipe.chain.mean_image:
                print("Differs from Caffe: a crop has the mean colour subtracted, not its part of the mean image")
        print("Not carried over, with no effect on the training:", *findings.notes(), sep="\n  ")
        print(f"Wrote {files[0]} and {files[1]}. To train:\n{shlex.join(command)}")


def _default_name(solver: Path) -> str:
    words = [word for word in re.findall(r"[^\W_]+", solver.stem) if word.lower() != "solver"]
    name = "_".join(words or re.findall(r"[^\W_]+", solver.resolve().parent.name))
    # A shipped config of the same name would be hidden.
    return name if name and not any(CONFIGS.glob(f"*/{name}.yaml")) else f"{name}_imported".lstrip("_")
