"""Every benchmark in turn, or those that are named: python benchmarks/run.py [forest lasso ...] [--quick]"""

import subprocess
import sys
from pathlib import Path


def main():
    options = [word for word in sys.argv[1:] if word.startswith("--")]
    wanted = {word for word in sys.argv[1:] if word not in options}
    scripts = {
        script.stem: script
        for script in sorted(Path(__file__).parent.glob("*.py"))
        if script.stem != "run" and "\ndef main(" in script.read_text()
    }
    if unknown := wanted - scripts.keys():
        sys.exit(f"There is no benchmark {', '.join(unknown)}; choose from {', '.join(scripts)}.")
    failed = []
    for name, script in scripts.items():
        if name in wanted or not wanted:
            print(f"\n== {name}", flush=True)
            # A process each, so that one peer's threads and memory cannot slow the next.
            if subprocess.run([sys.executable, script, *options]).returncode:
                failed.append(name)
    sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
