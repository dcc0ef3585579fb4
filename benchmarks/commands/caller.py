"""The Python process that is timed. Each line of its input asks for a call, and it prints the status of each."""

import json
import os
import sys
import traceback

ENDED = r"\[call ended with (\d)\]"


def call(function: str, arguments: list, keywords: dict, home: str) -> int:
    """The status that the command line would give."""
    import vbiopsy

    os.environ["VBIOPSY_HOME"] = home
    result = getattr(vbiopsy, function)(*arguments, **keywords)
    if hasattr(result, "stop"):  # the explorer
        result.stop()
    failures = getattr(result, "failures", ())
    for failure in failures:
        print(failure)
    return 1 if failures else 0


def main() -> None:
    for line in sys.stdin:
        try:
            status = call(**json.loads(line))
        except Exception:
            traceback.print_exc()
            status = 2
        print(f"[call ended with {status}]", flush=True)


if __name__ == "__main__":
    main()
