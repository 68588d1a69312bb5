import sys
from importlib import import_module

from pcgd.errors import one_line_exits, require_choice

if __name__ == "__main__":
    with one_line_exits("bench"):
        part, *overrides = sys.argv[1:] or ["loop"]
        require_choice("part", part, ("loop", "wrapper", "sharp", "shapes", "commands", "answers"))
        import_module(f"scripts.bench.{part}").main(overrides)
